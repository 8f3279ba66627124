# A trigger lends no rights: whoever writes one needs those that doing its work by hand would take. Its prompt and its sources
# decide what is done with them, so that holds for every change of the spec, except for one that only suspends it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: parley-triggers
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [parley.dev]
      apiVersions: ["*"]
      resources: [agenttriggers]
      operations: [CREATE, UPDATE, DELETE]
  variables:
  - name: caller
    expression: request.userInfo.username
  - name: sameSpec
    expression: object != null && oldObject != null && object.spec == oldObject.spec
  - name: startsNothing
    expression: >-
      object == null || variables.sameSpec || (oldObject != null && object.spec.?suspend.orValue(false) &&
      [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field,
      field == 'suspend' || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field])))
  - name: sessions
    expression: authorizer.group('parley.dev').resource('agentsessions').namespace(request.namespace)
  - name: owner
    expression: object.spec.session.?owner.orValue(variables.caller)
  - name: ownerBefore
    expression: "oldObject == null ? variables.caller : oldObject.spec.session.?owner.orValue(variables.caller)"
  - name: scope
    expression: object.spec.session.?memoryScope.orValue(variables.caller)
  # test/envtest holds this list to the schema.
  - name: secrets
    expression: >-
      [dyn(object.spec)].map(spec, [spec.?webhook.?signingSecretRef.?name.orValue(''), spec.?webhook.?tokenSecretRef.?name.orValue(''),
      spec.?forge.?webhookSecretRef.?name.orValue(''), spec.?forge.?tokenSecretRef.?name.orValue(''),
      spec.?forge.?app.?privateKeySecretRef.?name.orValue(''), spec.?forge.?caSecretRef.?name.orValue(''),
      spec.?notify.?signingSecretRef.?name.orValue('')])[0].filter(name, name != '').map(name, string(name))
  validations:
  # Deleting a trigger deletes its sessions. The garbage collector is known by its rights, as in parley-sessions.
  - expression: >-
      variables.ownerBefore == variables.caller || variables.sessions.check('administer').allowed() ||
      ((object == null || variables.sameSpec) && authorizer.group('*').resource('*').check(object == null ? 'delete' : 'patch').allowed())
    messageExpression: >-
      'the sessions of this trigger are private to "' + variables.ownerBefore + '", so ' + variables.caller + ' may not change or delete it'
    reason: Forbidden
  - expression: >-
      variables.startsNothing || variables.owner == variables.caller ||
      (variables.owner.matches('^system:serviceaccount:[^:]+:[^:]+$') ?
      authorizer.group('').resource('serviceaccounts').namespace(variables.owner.split(':')[2]).name(variables.owner.split(':')[3]) :
      authorizer.group('').resource('users').name(variables.owner)).check('impersonate').allowed()
    messageExpression: >-
      'spec.session.owner must be your own user name, "' + variables.caller + '"'
    reason: Forbidden
  - expression: variables.startsNothing || variables.sessions.check('create').allowed()
    messageExpression: >-
      variables.caller + ' may not write a trigger: that takes the verb "create" on agentsessions.parley.dev'
    reason: Forbidden
  - expression: >-
      variables.startsNothing ||
      authorizer.group('parley.dev').resource('agents').namespace(request.namespace).name(object.spec.session.agentRef.name).check('use').allowed()
    messageExpression: >-
      variables.caller + ' may not use Agent "' + object.spec.session.agentRef.name + '": that takes the verb "use" on agents.parley.dev'
    reason: Forbidden
  - expression: >-
      variables.startsNothing || variables.scope == '' || (variables.scope + '/').startsWith(variables.caller + '/') ||
      authorizer.group('parley.dev').resource('memoryscopes').namespace(request.namespace).name(variables.scope).check('use').allowed()
    messageExpression: >-
      variables.caller + ' may not use the memory scope "' + variables.scope + '": that takes the verb "use" on that name of memoryscopes.parley.dev'
    reason: Forbidden
  # One rule has the budget for two checks. The schema lets a trigger name four Secrets at most.
  - expression: >-
      variables.startsNothing || size(variables.secrets) <= 0 ||
      authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.secrets[0]).check('get').allowed()
    messageExpression: >-
      variables.caller + ' may not get the Secret "' + variables.secrets[0] + '", which the trigger names'
    reason: Forbidden
  - expression: >-
      variables.startsNothing || size(variables.secrets) <= 1 ||
      authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.secrets[1]).check('get').allowed()
    messageExpression: >-
      variables.caller + ' may not get the Secret "' + variables.secrets[1] + '", which the trigger names'
    reason: Forbidden
  - expression: >-
      variables.startsNothing || size(variables.secrets) <= 2 ||
      authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.secrets[2]).check('get').allowed()
    messageExpression: >-
      variables.caller + ' may not get the Secret "' + variables.secrets[2] + '", which the trigger names'
    reason: Forbidden
  - expression: >-
      variables.startsNothing || size(variables.secrets) <= 3 ||
      authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.secrets[3]).check('get').allowed()
    messageExpression: >-
      variables.caller + ' may not get the Secret "' + variables.secrets[3] + '", which the trigger names'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-triggers
spec:
  policyName: parley-triggers
  validationActions: [Deny]
---
# A run is the record that an event was taken, and a run that waits is an order to the trigger program. So only that program
# writes one, except that a person may ask for a run by hand. The garbage collector may edit the metadata.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: parley-trigger-runs
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [parley.dev]
      apiVersions: ["*"]
      resources: [agenttriggerruns]
      operations: [CREATE, UPDATE]
  variables:
  - name: trigger
    expression: authorizer.group('parley.dev').resource('agenttriggers').namespace(request.namespace).name(object.spec.trigger.name)
  - name: acts
    expression: variables.trigger.check('act').allowed()
  validations:
  - expression: >-
      oldObject == null || (object.spec == oldObject.spec && dyn(object).?status == dyn(oldObject).?status) ||
      (object.spec.trigger == oldObject.spec.trigger && variables.acts)
    message: only the trigger program changes a run
    reason: Forbidden
  # The name is kept apart from those of events, or a person could have a future event taken for one that has run.
  - expression: >-
      oldObject != null || variables.acts || (object.metadata.name.matches('-manual-[a-z0-9]{5,12}$') &&
      has(object.spec.manual) && object.spec.manual.by == request.userInfo.username &&
      dyn(object.spec).all(field, field in ['trigger', 'manual']) && size(dyn(object).?status.orValue({})) == 0)
    messageExpression: >-
      'a run that you start needs generateName: TRIGGER-manual-, and takes only spec.trigger and spec.manual, whose "by" must be "' +
      request.userInfo.username + '"'
    reason: Forbidden
  - expression: oldObject != null || variables.acts || variables.trigger.check('run').allowed()
    messageExpression: >-
      request.userInfo.username + ' may not run the trigger "' + object.spec.trigger.name + '": that takes the verb "run" on agenttriggers.parley.dev, which the role parley-admin has'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-trigger-runs
spec:
  policyName: parley-trigger-runs
  validationActions: [Deny]
---
# The trigger program takes requests from outside the cluster, so it gets less than RBAC can say: only the sessions of triggers,
# and only its own Secret. Without this it could create one that Kubernetes fills with the manager's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: parley-trigger-program
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [parley.dev]
      apiVersions: ["*"]
      resources: [agentsessions]
      operations: [CREATE, UPDATE, DELETE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [secrets]
      operations: [CREATE]
  matchConditions:
  - name: is-the-program
    expression: request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':parley-triggers')
  validations:
  - expression: >-
      request.resource.resource != 'agentsessions' || has(dyn(object == null ? oldObject : object).spec.trigger)
    message: the trigger program writes only the sessions of triggers
    reason: Forbidden
  # It may name any owner, so with these fields it could read whatever a deleted session has left.
  - expression: >-
      request.resource.resource != 'agentsessions' || request.operation != 'CREATE' ||
      !dyn(object).spec.?storage.?existingClaimName.hasValue() && !dyn(object).spec.?storage.?existingSnapshot.hasValue()
    message: the trigger program adopts no claim or snapshot
    reason: Forbidden
  - expression: request.resource.resource != 'secrets' || dyn(object).?type.orValue('Opaque') == 'Opaque'
    message: the trigger program creates only a Secret of the type Opaque
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-trigger-program
spec:
  policyName: parley-trigger-program
  validationActions: [Deny]
