# An Agent holds keys and a budget, so binding one takes a right of its own. So does deciding on a
# tool call, or whoever may send a turn could approve it. The policy also keeps a private session to its members,
# every author's name to that author, and a memory scope to those who may use it.
#
# Every turn in a spec waits for this policy, and a variable is evaluated only when it is first used. So each rule starts
# with the test that settles a common write, and asks the authorizer last.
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
  # The schema keeps an entry from changing, so an id that was there before is the same decision.
  - name: decisions
    expression: >-
      object.spec.?approvals.orValue([]).filter(a,
      oldObject == null || !oldObject.spec.?approvals.orValue([]).exists(old, old.id == a.id))
  - name: caller
    expression: request.userInfo.username
  - name: approves
    expression: >-
      authorizer.group('parley.dev').resource('agentsessions').namespace(request.namespace).name(object.metadata.name).check('approve').allowed()
  - name: administers
    expression: >-
      authorizer.group('parley.dev').resource('agentsessions').namespace(request.namespace).name(object.metadata.name).check('administer').allowed()
  # The trigger program does for a trigger's session what the trigger's writer was checked for, in triggers.yaml.
  - name: acts
    expression: >-
      has(object.spec.trigger) &&
      authorizer.group('parley.dev').resource('agenttriggers').namespace(request.namespace).name(object.spec.trigger.name).check('act').allowed()
  - name: triggerAuthor
    expression: "'parley:trigger:' + object.spec.?trigger.?name.orValue('')"
  # The garbage collector edits finalizers and owner references. It is known by its right to patch every resource of the
  # cluster, because its name differs between distributions.
  - name: collectsGarbage
    expression: authorizer.group('*').resource('*').check('patch').allowed()
  - name: owner
    expression: object.spec.?owner.orValue('')
  - name: othersSession
    expression: variables.owner != '' && variables.owner != variables.caller && !variables.acts
  - name: sharedWithCaller
    expression: >-
      oldObject.spec.?sharedWith.orValue([]).exists(name, name == variables.caller || name in request.userInfo.?groups.orValue([]))
  # Both compare every field but those named, so a field of a later release is protected too.
  - name: sameButForDecisions
    expression: >-
      [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field,
      field == 'approvals' || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field])) &&
      [dyn(object.metadata), dyn(oldObject.metadata)].all(metadata, metadata.all(field,
      field in ['generation', 'managedFields', 'resourceVersion'] || dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]))
  - name: keepsOthersDecisions
    expression: >-
      oldObject.spec.?approvals.orValue([]).all(old,
      old.by == variables.caller || object.spec.?approvals.orValue([]).exists(a, a.id == old.id))
  - name: impersonatesOwner
    expression: >-
      (variables.owner.matches('^system:serviceaccount:[^:]+:[^:]+$') ?
      authorizer.group('').resource('serviceaccounts').namespace(variables.owner.split(':')[2]).name(variables.owner.split(':')[3]) :
      authorizer.group('').resource('users').name(variables.owner)).check('impersonate').allowed()
  - name: turns
    expression: dyn(object.spec).?turns.orValue([])
  - name: turnsBefore
    expression: "oldObject == null ? [] : dyn(oldObject.spec).?turns.orValue([])"
  - name: scope
    expression: object.spec.?memoryScope.orValue('')
  - name: scopeBefore
    expression: "oldObject == null ? '' : oldObject.spec.?memoryScope.orValue('')"
  # A change of author counts, because the manager checks a hashed scope against the author.
  - name: sent
    expression: >-
      variables.turns.filter(t, has(t.prompt) &&
      !variables.turnsBefore.exists(old, old.name == t.name && has(old.prompt) && old.?by == t.?by))
  # A name that spec.memoryScope cannot hold has a hashed form, which CEL cannot compute. The manager therefore rejects each
  # turn whose author does not fit the hash. The hash must be there from the start, before the session has anything to flush.
  - name: claimsHashedScope
    expression: >-
      (size(variables.caller) > 253 || variables.caller.matches(r'\p{Cc}')) &&
      variables.scope.matches('^sha256-[0-9a-f]{64}(/|$)') && variables.sent.all(t, has(t.by)) &&
      (oldObject == null ?
      !object.spec.?storage.?existingClaimName.hasValue() && !object.spec.?storage.?existingSnapshot.hasValue() :
      (variables.scopeBefore + '/').startsWith(variables.scope.substring(0, 71) + '/'))
  validations:
  # The schema keeps it from changing.
  - expression: oldObject != null || !has(object.spec.trigger) || variables.acts
    message: only the trigger program sets spec.trigger
    reason: Forbidden
  # A restore from a backup creates the sessions of many owners.
  - expression: oldObject != null || !variables.othersSession || variables.impersonatesOwner
    messageExpression: >-
      'spec.owner must be your own user name, "' + variables.caller + '"'
    reason: Forbidden
  - expression: >-
      oldObject == null || !variables.othersSession || variables.sharedWithCaller ||
      (variables.sameButForDecisions && (object.spec == oldObject.spec || (variables.keepsOthersDecisions && variables.approves))) ||
      variables.administers || (object.spec == oldObject.spec && variables.collectsGarbage)
    messageExpression: >-
      'the session is private to "' + variables.owner + '", who has not shared it with ' + variables.caller
    reason: Forbidden
  - expression: >-
      oldObject == null || !variables.othersSession ||
      object.spec.?sharedWith.orValue([]) == oldObject.spec.?sharedWith.orValue([]) || variables.administers
    messageExpression: >-
      'only the owner, "' + variables.owner + '", may change spec.sharedWith'
    reason: Forbidden
  # An entry keeps another's name only while it says what they wrote.
  - expression: >-
      variables.turns.all(t, !has(t.by) || t.by == variables.caller || (t.by == variables.triggerAuthor && variables.acts) ||
      variables.turnsBefore.exists(old, old.name == t.name &&
      old.?steer.orValue(false) == t.?steer.orValue(false) &&
      ['by', 'prompt', 'agent', 'modelSettings', 'outputSchema', 'attachments'].all(field, old[?field] == t[?field])))
    messageExpression: >-
      'the "by" of a new or changed entry of spec.turns must be your own user name, "' + variables.caller + '"'
    reason: Forbidden
  # In an entry that has no prompt and no cancelledBy, by names the canceller.
  - expression: >-
      variables.turns.all(t, !t.?cancel.orValue(false) ||
      [t.?cancelledBy.orValue(has(t.prompt) ? '' : t.?by.orValue(''))].all(canceller, canceller in ['', variables.caller] ||
      (canceller == variables.triggerAuthor && variables.acts) ||
      variables.turnsBefore.exists(old, old.name == t.name && canceller == old.?cancelledBy.orValue(has(old.prompt) ? '' : old.?by.orValue('')))))
    messageExpression: >-
      'the "cancelledBy" of a new cancel in spec.turns must be your own user name, "' + variables.caller + '"'
    reason: Forbidden
  - expression: >-
      variables.scope == '' || (variables.scope + '/').startsWith(variables.caller + '/') ||
      (variables.scope == variables.scopeBefore && size(variables.sent) == 0) || variables.claimsHashedScope || variables.acts ||
      authorizer.group('parley.dev').resource('memoryscopes').namespace(request.namespace).name(variables.scope).check('use').allowed()
    messageExpression: >-
      variables.caller + ' may not use the memory scope "' + variables.scope + '": that takes the verb "use" on that name of memoryscopes.parley.dev. Remove spec.memoryScope, or ask an administrator'
    reason: Forbidden
  - expression: >-
      (oldObject != null && oldObject.spec.agentRef.name == variables.agent) || variables.acts ||
      authorizer.group('parley.dev').resource('agents').namespace(request.namespace).name(variables.agent).check('use').allowed()
    messageExpression: >-
      request.userInfo.username + ' may not use Agent "' + variables.agent + '": that takes the verb "use" on agents.parley.dev, which the role parley-user has'
    reason: Forbidden
  - expression: size(variables.decisions) == 0 || variables.approves
    messageExpression: >-
      request.userInfo.username + ' may not decide on the tool calls of this session: that takes the verb "approve" on agentsessions.parley.dev, which the role parley-approver has'
    reason: Forbidden
  - expression: variables.decisions.all(a, a.by == request.userInfo.username)
    messageExpression: >-
      'the "by" of a new entry of spec.approvals must be your own user name, "' + request.userInfo.username + '"'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-sessions
spec:
  policyName: parley-sessions
  validationActions: [Deny]
---
# The policy sees each session of a deletecollection by itself. The garbage collector and the controller that empties
# a namespace are known by their right to delete every resource of the cluster. The manager has "administer".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: parley-session-deletion
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [parley.dev]
      apiVersions: ["*"]
      resources: [agentsessions]
      operations: [DELETE]
  variables:
  - name: caller
    expression: request.userInfo.username
  - name: acts
    expression: >-
      has(oldObject.spec.trigger) &&
      authorizer.group('parley.dev').resource('agenttriggers').namespace(request.namespace).name(oldObject.spec.trigger.name).check('act').allowed()
  - name: collectsGarbage
    expression: authorizer.group('*').resource('*').check('delete').allowed()
  validations:
  - expression: >-
      !has(oldObject.spec.owner) || oldObject.spec.owner == variables.caller ||
      oldObject.spec.?sharedWith.orValue([]).exists(name, name == variables.caller || name in request.userInfo.?groups.orValue([])) ||
      authorizer.group('parley.dev').resource('agentsessions').namespace(request.namespace).name(oldObject.metadata.name).check('administer').allowed() ||
      variables.acts || variables.collectsGarbage
    messageExpression: >-
      'the session is private to "' + oldObject.spec.owner + '", who has not shared it with ' + variables.caller
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-session-deletion
spec:
  policyName: parley-session-deletion
  validationActions: [Deny]
---
# An Agent's pods run as its service account. Its image, its instructions and its providers all decide what is done with
# that account, so every change of the spec takes the right to a token. A change of the metadata alone does not.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: parley-agents
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [parley.dev]
      apiVersions: ["*"]
      resources: [agents]
      operations: [CREATE, UPDATE]
  variables:
  - name: account
    expression: object.spec.?pod.?serviceAccountName.orValue('')
  validations:
  - expression: >-
      variables.account == '' || (oldObject != null && oldObject.spec == object.spec) ||
      authorizer.group('').resource('serviceaccounts').subresource('token').namespace(request.namespace).name(variables.account).check('create').allowed()
    messageExpression: >-
      request.userInfo.username + ' may not write an Agent that runs as ServiceAccount "' + variables.account + '": that takes the verb "create" on its serviceaccounts/token'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-agents
spec:
  policyName: parley-agents
  validationActions: [Deny]
