# A job that keeps state has high availability. A policy does not see the operator's defaults, so if those turn
# it on, lock `high-availability.type` in the operator's options instead.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flink-high-availability
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [flink.apache.org]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [flinkdeployments, flinkbluegreendeployments]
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
  validations:
    # This name outranks the option's older ones. A nested key could replace it, so there must be none.
    - expression: >-
        variables.spec.?job.?upgradeMode.orValue('stateless') == 'stateless'
        || 'high-availability.type' in variables.options
        && variables.options['high-availability.type'] in ['kubernetes', 'zookeeper']
        && !('high-availability' in variables.options && type(variables.options['high-availability']) == map)
      message: >-
        a job that keeps state needs the flat key `high-availability.type: kubernetes`, or `zookeeper`,
        in flinkConfiguration
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flink-high-availability
spec:
  policyName: flink-high-availability
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: { flink-policies: enforced }
