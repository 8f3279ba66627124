# Two fields hold a JSON Schema, which a CRD's own rules cannot see into. One that nests nearly as deeply
# as the API server allows would make every list of its kind unreadable, to the manager and to kubectl.
# The policy also keeps a session's turns within what etcd can store beside its status.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: parley-schemas
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [parley.dev]
      apiVersions: ["*"]
      resources: [agents, agentsessions]
      operations: [CREATE, UPDATE]
  variables:
  - name: turns
    expression: dyn(object.spec).?turns.orValue([])
  - name: before
    expression: "oldObject == null ? [] : dyn(oldObject.spec).?turns.orValue([])"
  - name: added
    expression: >-
      variables.turns.filter(t, has(t.outputSchema) && !variables.before.exists(old, old.name == t.name && has(old.outputSchema))).map(t, t.outputSchema) +
      dyn(object.spec).?plugins.orValue([]).map(p, p.?manifest.?virtualTools.orValue([]).map(tool, tool.?parameters.orValue({})))
  - name: newTurns
    expression: variables.turns.filter(t, has(t.prompt) && !variables.before.exists(old, old.name == t.name && has(old.prompt)))
  # Each turn's size as JSON, where some characters take six bytes and some two. A schema counts twice,
  # because managedFields repeats its keys. api/v1alpha1/limits.go has the same limits.
  - name: promptSizes
    expression: >-
      variables.turns.filter(t, has(t.prompt)).map(t, {'name': dyn(t.name), 'bytes': dyn(
      size(bytes(t.prompt)) + 5 * size(t.prompt.findAll('[<>&\x00-\x07\x0b\x0e-\x1f]')) +
      size(t.prompt.findAll('["\\\\\b\f\n\r\t]')) + 3 * size(t.prompt.findAll('[\u2028\u2029]')))})
  - name: schemaSizes
    expression: >-
      variables.turns.filter(t, has(t.outputSchema)).map(t, {'name': dyn(t.name), 'bytes': dyn(
      ['%s'.format([[t.outputSchema]])].map(text, 2 * (size(bytes(text)) + 5 * size(text.findAll('[<>&]'))))[0])})
  # An attachment takes 96 bytes beside its name.
  - name: attachmentSizes
    expression: >-
      variables.turns.filter(t, has(t.attachments)).map(t, {'name': dyn(t.name), 'bytes': dyn(96 * size(t.attachments) +
      [t.attachments.map(a, string(a.name)).join('')].map(text, size(bytes(text)) + 5 * size(text.findAll('[<>&]')) +
      size(text.findAll('["\\\\]')) + 3 * size(text.findAll('[\u2028\u2029]')))[0])})
  - name: sizes
    expression: variables.promptSizes + variables.schemaSizes + variables.attachmentSizes
  - name: annotationBytes
    expression: >-
      [object.metadata.?annotations.orValue({})].map(all, all.map(key,
      size(bytes(all[key])) + 5 * size(all[key].findAll('[<>&]')) + size(all[key].findAll('["\\\\\n]'))).sum())[0]
  validations:
  # Status must still fit beside the spec.
  - expression: >-
      size(variables.added) == 0 || size('%s'.format([variables.turns.map(t, has(t.outputSchema), t.outputSchema)])) <= 262144
    message: "the output schemas may hold 256 KiB together: remove the turns that status already lists"
  - expression: >-
      size(variables.newTurns) == 0 ||
      variables.sizes.filter(s, variables.newTurns.exists(t, t.name == s.name)).map(s, int(s.bytes)).sum() <= 1216 * 1024
    message: "the new turns are too large: they may take 1216 KiB as JSON, where <, > and & take six bytes each"
  - expression: >-
      size(variables.newTurns) == 0 || variables.sizes.map(s, int(s.bytes)).sum() + variables.annotationBytes <= 1280 * 1024
    message: "the turns and annotations may take 1280 KiB together as JSON: remove the turns that status already lists"
  - expression: >-
      variables.added.all(schema, ['%s'.format([schema])].all(text, size(text.split('{')) + size(text.split('[')) <= 8192))
    message: a JSON Schema may hold at most 8,190 objects and lists
  - expression: >-
      !variables.turns.exists(t, has(t.outputSchema)) && !variables.before.exists(t, has(t.outputSchema)) ||
      variables.turns.all(t, !has(t.prompt) || variables.before.all(old, old.name != t.name || !has(old.prompt) || old.?outputSchema == t.?outputSchema))
    message: "a turn's outputSchema cannot be changed: add a turn with a new name"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: parley-schemas
spec:
  policyName: parley-schemas
  validationActions: [Deny]
