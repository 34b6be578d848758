# Only the operator edits a side of a blue/green deployment.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: flink-blue-green-sides
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [flink.apache.org]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [flinkdeployments]
  matchConditions:
    # Put the operator's own account here. It writes blue/green sides, also those that are older than the policy.
    - name: not-the-operator
      expression: "request.userInfo.username != 'system:serviceaccount:default:flink-operator'"
    # A user must stay able to remove a finalizer, and to unblock a deletion.
    - name: changes-the-spec
      expression: >-
        has(object.spec) && !has(object.metadata.deletionTimestamp)
        && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)
  validations:
    - expression: >-
        !oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'FlinkBlueGreenDeployment')
      message: this is a side of a FlinkBlueGreenDeployment; edit that resource instead
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: flink-blue-green-sides
spec:
  policyName: flink-blue-green-sides
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: { flink-policies: enforced }
