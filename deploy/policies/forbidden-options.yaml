# No resource sets options with these prefixes. Edit `prefixes`, and list each name that an option has.
# The operator's option `drey.options.forbidden` does the same, and allows nested keys.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flink-forbidden-options
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [flink.apache.org]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [flinkdeployments, flinkbluegreendeployments, flinksessionjobs]
  matchConditions:
    # Put the operator's own account here. It writes blue/green sides, also those that are older than the policy.
    - name: not-the-operator
      expression: "request.userInfo.username != 'system:serviceaccount:default:flink-operator'"
    # A user must stay able to remove a finalizer, and to unblock a deletion.
    - name: changes-the-spec
      expression: >-
        has(object.spec) && !has(object.metadata.deletionTimestamp)
        && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)
  variables:
    - name: spec
      expression: "has(object.spec.template) ? object.spec.template.spec : object.spec"
    - name: options
      expression: "has(variables.spec.flinkConfiguration) ? variables.spec.flinkConfiguration : {}"
    - name: prefixes
      expression: "['env.java.opts', 'kubernetes.hostnetwork.']"
  validations:
    - expression: "variables.options.all(key, type(variables.options[key]) != map)"
      message: flinkConfiguration must have flat keys, since a nested key would escape this policy
    - expression: "variables.options.all(key, !variables.prefixes.exists(prefix, key.startsWith(prefix)))"
      messageExpression: "'no key in flinkConfiguration may start with ' + variables.prefixes.join(' or ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flink-forbidden-options
spec:
  policyName: flink-forbidden-options
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: { flink-policies: enforced }
