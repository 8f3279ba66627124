# An Agent holds keys and a budget, so binding one takes a right of its own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: parley-sessions
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [parley.dev]
      apiVersions: ["*"]
      resources: [agentsessions]
      operations: [CREATE, UPDATE]
  variables:
  - name: agent
    expression: object.spec.agentRef.name
  validations:
  - expression: >-
      (oldObject != null && oldObject.spec.agentRef.name == variables.agent) ||
      authorizer.group('parley.dev').resource('agents').namespace(request.namespace).name(variables.agent).check('use').allowed()
    messageExpression: >-
      request.userInfo.username + ' may not use Agent "' + variables.agent + '": that takes the verb "use" on agents.parley.dev, which the role parley-user has'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-sessions
spec:
  policyName: parley-sessions
  validationActions: [Deny]
