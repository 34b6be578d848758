# A job has a bounded parallelism and a bounded number of TaskManagers. For the CPU and memory of one pod, use a
# LimitRange, and for a namespace's total a ResourceQuota: those see every way to set them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flink-size-limits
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
  validations:
    - expression: "variables.spec.?job.?parallelism.orValue(0) <= 64"
      message: job.parallelism must be at most 64
    - expression: "variables.spec.?taskManager.?replicas.orValue(0) <= 16"
      message: taskManager.replicas must be at most 16
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flink-size-limits
spec:
  policyName: flink-size-limits
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: { flink-policies: enforced }
