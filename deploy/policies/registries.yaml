# Every image comes from your own registries. Edit `prefixes`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flink-registries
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
    - name: prefixes
      expression: "['registry.example.com/']"
    - name: pods
      expression: >-
        [variables.spec.?podTemplate.?spec, variables.spec.?jobManager.?podTemplate.?spec,
         variables.spec.?taskManager.?podTemplate.?spec].filter(pod, pod.hasValue()).map(pod, pod.value())
  validations:
    - expression: "variables.prefixes.exists(prefix, variables.spec.?image.orValue('').startsWith(prefix))"
      messageExpression: "'spec.image must start with ' + variables.prefixes.join(' or ')"
    - expression: >-
        variables.pods.all(pod, (pod.?containers.orValue([]) + pod.?initContainers.orValue([])).all(container,
          !has(container.image) || variables.prefixes.exists(prefix, container.image.startsWith(prefix))))
      messageExpression: "'each image in a pod template must start with ' + variables.prefixes.join(' or ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flink-registries
spec:
  policyName: flink-registries
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: { flink-policies: enforced }
