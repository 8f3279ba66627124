---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agentsessions.parley.dev
spec:
  group: parley.dev
  names:
    categories:
    - parley
    kind: AgentSession
    listKind: AgentSessionList
    plural: agentsessions
    shortNames:
    - as
    - asess
    singular: agentsession
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.agent.name
      name: Agent
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.provider.name
      name: Provider
      type: string
    - jsonPath: .status.breaker.state
      name: Breaker
      type: string
    - jsonPath: .status.turnCount
      name: Turns
      type: integer
    - jsonPath: .status.usage.totalTokens
      name: Tokens
      type: integer
    - jsonPath: .status.turns[-1:].stopReason
      name: Last-Turn
      type: string
    - jsonPath: .status.hibernation.state
      name: Hibernation
      type: string
    - jsonPath: .spec.owner
      name: Owner
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.usage.cost
      name: Cost
      priority: 1
      type: string
    - jsonPath: .status.podName
      name: Pod
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AgentSession is one conversation. Every command to it is a change
          of its spec, or a post to the live API.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is what the session is asked to do. The manager never
              edits it.
            properties:
              agentRef:
                description: |-
                  agentRef names the Agent, in the session's namespace. Change it to switch agent: a running turn
                  finishes on the old one, and the history and the files stay.
                properties:
                  name:
                    description: name is the name of the Agent.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              approvals:
                description: |-
                  approvals holds decisions on the calls in status.pendingApprovals. Adding one takes the verb
                  "approve" on the session. An entry may be removed, by anyone, once its id is no longer pending;
                  that undoes nothing.
                items:
                  description: Approval is a person's decision on one tool call.
                  properties:
                    by:
                      description: by is the user name of whoever adds the entry,
                        as kubectl auth whoami shows it.
                      maxLength: 512
                      minLength: 1
                      type: string
                    decision:
                      description: decision is Allow to run the call, or Deny to give
                        the model an error instead.
                      enum:
                      - Allow
                      - Deny
                      type: string
                    forSession:
                      description: forSession also allows every later call of this
                        agent, in this session, that has the same tool and the same
                        input.
                      type: boolean
                    id:
                      description: id is the id of an entry of status.pendingApprovals.
                        A decision for any other id has no effect.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_.]+$
                      type: string
                    reason:
                      description: reason is kept in the journal. The model is told
                        the reason of a denial.
                      maxLength: 1024
                      type: string
                  required:
                  - by
                  - decision
                  - id
                  type: object
                  x-kubernetes-validations:
                  - message: a decision cannot be changed
                    rule: self == oldSelf
                  - message: forSession goes only with the decision Allow
                    rule: '!self.?forSession.orValue(false) || self.decision == ''Allow'''
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
              breakerReset:
                description: breakerReset closes the breaker and ends all cooldowns,
                  once for each new value.
                maxLength: 63
                type: string
              closed:
                description: |-
                  closed ends the conversation for good: unfinished turns are cancelled, the pod stops and later
                  turns are rejected. The volume stays until the session is deleted.
                type: boolean
              idleTimeout:
                default: 15m
                description: |-
                  idleTimeout is how long the session keeps its pod with nothing to do, or with a turn that awaits
                  approval. A new turn wakes it. An Ephemeral session with nothing to do closes instead.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 87600h, in the units ms,
                    s, m and h (a day is 24h)
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                    && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
              limits:
                description: limits lowers the Agent's limits. It cannot raise them.
                properties:
                  session:
                    description: session bounds the session over its whole life.
                    properties:
                      cost:
                        description: |-
                          cost is the budget in the currency of the providers' prices, checked as tokens is. Every provider
                          in use must have a price.
                        maxLength: 22
                        pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                        type: string
                      storage:
                        anyOf:
                        - type: integer
                        - type: string
                        description: storage is the largest storage.size that a session
                          may ask for.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size from 16Mi to 64Ti, such as 10Gi
                          rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                            && !quantity(string(self)).isLessThan(quantity('16Mi'))
                            && !quantity(string(self)).isGreaterThan(quantity('64Ti'))
                      tokens:
                        description: |-
                          tokens is the budget of input and output tokens. It is checked before every model call. If it is used
                          up, the turn ends with BudgetExceeded.
                        format: int64
                        maximum: 1000000000000000
                        minimum: 1
                        type: integer
                    type: object
                  turn:
                    description: turn bounds each turn.
                    properties:
                      timeout:
                        description: |-
                          timeout is how long a turn may run before it ends with Timeout. Time spent queued, suspended,
                          awaiting approval or without a pod does not count. An Agent that does not set it allows 1h.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1s to 720h, in the units
                            ms, s, m and h (a day is 24h)
                          rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                            && duration(self) >= duration('1s') && duration(self)
                            <= duration('720h')
                      toolCalls:
                        description: |-
                          toolCalls is how many tool calls a turn may make. Asking for one more ends it with MaxToolCalls.
                          An Agent that does not set it allows 200.
                        format: int32
                        maximum: 100000
                        minimum: 1
                        type: integer
                    type: object
                type: object
              memoryScope:
                description: |-
                  memoryScope says whose memory this is, such as a user's or a team's name. Under sharing: Scoped, the
                  Agent's sessions with the same scope share a memory, and a session with no scope shares nothing. A
                  change takes effect between turns. Whoever sets a scope, or sends a turn under it, needs the verb "use" on that
                  name of memoryscopes.parley.dev, unless it is their own user name or begins with that and a slash.
                maxLength: 253
                pattern: ^[^\x00-\x1f\x7f]*$
                type: string
              owner:
                description: |-
                  owner makes the session private. It must be the creator's own user name, and cannot be changed. Only the owner,
                  those in sharedWith and holders of the verb "administer" may read what is said, or change or delete the session.
                  Its turns are posted to the live API. Unset, the session belongs to its namespace.
                maxLength: 512
                minLength: 1
                type: string
              permissions:
                description: |-
                  permissions narrows the Agent's: for each class of tool the stricter of the two holds. A change
                  reaches a running turn at its next tool call. Unset, it is the Agent's.
                enum:
                - ReadOnly
                - Ask
                - Edit
                - Full
                type: string
              providers:
                description: |-
                  providers chooses and orders some of the Agent's providers, by name. Change it to switch model.
                  Unset, it is all of them in the Agent's order.
                items:
                  description: |-
                    Name names a provider, a plugin or a turn: up to 63 letters, digits, '-', '_' and '.', starting
                    and ending with a letter or a digit.
                  maxLength: 63
                  minLength: 1
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: a provider may be named only once
                  rule: self.all(a, self.exists_one(b, a == b))
              sharedWith:
                description: |-
                  sharedWith names the users and the groups who may do with a private session all that its owner may, except to
                  change this list.
                items:
                  description: UserName is a name by which the API server knows a
                    user, as kubectl auth whoami shows it.
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              statusOutput:
                default: Include
                description: statusOutput is Omit to keep the model's answers and
                  a failed setup's output out of status, and so out of etcd.
                enum:
                - Include
                - Omit
                type: string
              storage:
                default:
                  size: 1Gi
                  type: Persistent
                description: storage is the volume that holds the journal and the
                  workspace.
                properties:
                  existingClaimName:
                    description: |-
                      existingClaimName adopts a claim that a deleted session left, with its history and files. The
                      claim must carry the label app.kubernetes.io/managed-by=parley.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  existingSnapshot:
                    description: |-
                      existingSnapshot is the UID of a deleted session of this namespace that was hibernated. This session starts with its
                      history and files. If that session was private, this one must have the same owner.
                    maxLength: 36
                    pattern: ^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})?$
                    type: string
                  hibernateAfter:
                    description: |-
                      hibernateAfter is how long the session sleeps before it moves to the manager's bucket and gives up its claim.
                      Unset, it is 24h. It has no effect if the manager has no bucket.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 87600h, in the units
                        ms, s, m and h (a day is 24h)
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) <= duration('87600h')
                  retentionPolicy:
                    description: |-
                      retentionPolicy is Delete to remove the claim or the snapshot with the session, or Retain to keep it.
                      Unset, it is Delete, but Retain for an existingClaimName.
                    enum:
                    - Delete
                    - Retain
                    type: string
                  size:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1Gi
                    description: size is the volume's size. It can grow where the
                      StorageClass allows, and never shrinks.
                    maxLength: 24
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a size from 16Mi to 64Ti, such as 10Gi
                      rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                        && !quantity(string(self)).isLessThan(quantity('16Mi')) &&
                        !quantity(string(self)).isGreaterThan(quantity('64Ti'))
                  storageClassName:
                    description: storageClassName is the claim's class. Unset, it
                      is the cluster's default.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  type:
                    default: Persistent
                    description: type is Persistent for a PersistentVolumeClaim, or
                      Ephemeral for a folder that goes with the pod.
                    enum:
                    - Persistent
                    - Ephemeral
                    type: string
                    x-kubernetes-validations:
                    - message: the storage type cannot be changed
                      rule: self == oldSelf
                type: object
                x-kubernetes-validations:
                - message: Ephemeral storage has no claim, so it takes no storageClassName,
                    existingClaimName or Retain
                  rule: self.type == 'Persistent' || !(has(self.storageClassName)
                    || has(self.existingClaimName) || self.?retentionPolicy.orValue('Delete')
                    == 'Retain')
                - message: 'an existing claim already has its class: leave out storageClassName'
                  rule: '!(has(self.storageClassName) && has(self.existingClaimName))'
                - message: existingClaimName cannot be changed
                  rule: 'has(self.existingClaimName) ? has(oldSelf.existingClaimName)
                    && self.existingClaimName == oldSelf.existingClaimName : !has(oldSelf.existingClaimName)'
                - message: Ephemeral storage cannot be resized
                  rule: self.type == 'Persistent' || quantity(string(self.size)).compareTo(quantity(string(oldSelf.size)))
                    == 0
                - message: Ephemeral storage has no volume to hibernate or restore,
                    so it takes no hibernateAfter or existingSnapshot
                  rule: self.type == 'Persistent' || !(has(self.hibernateAfter) ||
                    has(self.existingSnapshot))
                - message: a session adopts a claim or a snapshot, and not both
                  rule: '!(has(self.existingSnapshot) && has(self.existingClaimName))'
                - message: existingSnapshot cannot be changed
                  rule: 'has(self.existingSnapshot) ? has(oldSelf.existingSnapshot)
                    && self.existingSnapshot == oldSelf.existingSnapshot : !has(oldSelf.existingSnapshot)'
              suspend:
                description: |-
                  suspend gives up the pod. A running turn pauses at its next safe point and goes on when this is
                  unset. Unlike an idle session, a suspended one is not woken by a turn.
                type: boolean
              trigger:
                description: trigger is the AgentTrigger that made the session, and
                  that may send turns to it. Only the trigger program can set it.
                properties:
                  name:
                    description: name is the name of the trigger.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  uid:
                    description: uid tells the trigger from an earlier or a later
                      one of that name.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - name
                - uid
                type: object
              ttlAfterIdle:
                description: |-
                  ttlAfterIdle deletes the session when it has had nothing to do for this long. Unset, it is kept
                  for ever. Do not set it on a session that a GitOps tool would create again.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 87600h, in the units ms,
                    s, m and h (a day is 24h)
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                    && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
              turnFailurePolicy:
                default: Continue
                description: |-
                  turnFailurePolicy is Continue to go on after a failed turn, or Halt to cancel the turns queued
                  behind it.
                enum:
                - Continue
                - Halt
                type: string
              turns:
                description: |-
                  turns is the inbox. Turns run one at a time, in the order they were first seen, and a name runs at
                  most once in the session's life. A turn is accepted when it appears in status; from then on its
                  entry may be removed. The prompts may hold 512 KiB together.
                items:
                  description: Turn is one prompt.
                  properties:
                    agent:
                      description: |-
                        agent is a precondition: if the session has another agent when the turn is due, the turn is
                        rejected.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                      x-kubernetes-validations:
                      - message: 'a turn''s agent cannot be changed: add a turn with
                          a new name'
                        rule: self == oldSelf
                    attachments:
                      description: |-
                        attachments are files that come with the prompt. Each must have been uploaded to this session through the
                        live API, or the turn is rejected. They cannot be changed.
                      items:
                        description: Attachment names a file that was uploaded to
                          the session.
                        properties:
                          digest:
                            description: digest is "sha256:" and the SHA-256 of the
                              file's bytes, in lower-case hex.
                            maxLength: 71
                            pattern: ^sha256:[0-9a-f]{64}$
                            type: string
                          name:
                            description: name is the file's name, as the model and
                              the tools see it. It has no slash.
                            maxLength: 255
                            minLength: 1
                            pattern: ^[^/\x00-\x1f\x7f]*$
                            type: string
                            x-kubernetes-validations:
                            - message: must be a file's name, not . or ..
                              rule: self != '.' && self != '..'
                        required:
                        - digest
                        - name
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: 'a turn''s attachments cannot be changed: add a turn
                          with a new name'
                        rule: self == oldSelf
                    by:
                      description: by is the author of the entry, and must be the
                        user name of whoever adds it. Unset, the author is unknown.
                      maxLength: 512
                      minLength: 1
                      type: string
                    cancel:
                      description: |-
                        cancel stops the turn, whether it is queued or running. It has no effect on a finished one. Cancelling a
                        steer that has joined a turn stops that turn.
                      type: boolean
                    cancelledBy:
                      description: cancelledBy must be the user name of whoever sets
                        cancel. An entry that has no prompt may give that name in
                        by.
                      maxLength: 512
                      minLength: 1
                      type: string
                    modelSettings:
                      description: |-
                        modelSettings sets sampling, and a limit on the answer's length, for this turn. It has no effect with a CLI
                        harness, or on child agents. It cannot be changed.
                      properties:
                        frequencyPenalty:
                          description: frequencyPenalty discourages a token by how
                            often it has appeared. Only Chat Completions has it.
                          maximum: 2
                          minimum: -2
                          type: number
                        maxOutputTokens:
                          description: |-
                            maxOutputTokens bounds the text of each reply. An answer that reaches it ends there, and the turn completes.
                            A tool call may be longer. It cannot raise a provider's maxOutputTokens.
                          format: int64
                          maximum: 1000000000
                          minimum: 1
                          type: integer
                        presencePenalty:
                          description: presencePenalty discourages a token that has
                            appeared. Only Chat Completions has it.
                          maximum: 2
                          minimum: -2
                          type: number
                        seed:
                          description: seed asks for repeatable sampling. Only Chat
                            Completions has it.
                          format: int64
                          maximum: 9007199254740991
                          minimum: -9007199254740991
                          type: integer
                        temperature:
                          description: temperature is sent to the providers that have
                            none of their own.
                          maximum: 2
                          minimum: 0
                          type: number
                        topP:
                          description: topP is the share of the probability mass that
                            tokens are sampled from.
                          maximum: 1
                          minimum: 0
                          type: number
                      type: object
                      x-kubernetes-validations:
                      - message: 'a turn''s modelSettings cannot be changed: add a
                          turn with a new name'
                        rule: self == oldSelf
                    name:
                      description: name identifies the turn for the session's whole
                        life.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    outputSchema:
                      description: |-
                        outputSchema is a JSON Schema of an object, of up to 64 KiB. The answer must fit it, and is then
                        also given as structuredOutput. It cannot be changed. The schemas may hold 256 KiB together.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    prompt:
                      description: prompt is the user's message. It cannot be changed.
                      maxLength: 262144
                      minLength: 1
                      pattern: \S
                      type: string
                      x-kubernetes-validations:
                      - message: 'a prompt cannot be changed: add a turn with a new
                          name'
                        rule: self == oldSelf
                    steer:
                      description: |-
                        steer makes the turn join the one that is running: the model gets its prompt before the next model call, and tool
                        calls that have not started do not run. The two then end together. If no turn runs, it is an ordinary turn.
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a turn needs a prompt, unless it is only being cancelled
                    rule: has(self.prompt) || self.?cancel.orValue(false)
                  - message: 'cancelledBy goes only with cancel: true'
                    rule: '!has(self.cancelledBy) || self.?cancel.orValue(false)'
                  - message: a steer shares the answer of the turn that it joins,
                      so it takes no outputSchema
                    rule: '!self.?steer.orValue(false) || !has(self.outputSchema)'
                  - message: 'a turn''s steer cannot be changed: add a turn with a
                      new name'
                    rule: '!has(self.prompt) || !has(oldSelf.prompt) || self.?steer.orValue(false)
                      == oldSelf.?steer.orValue(false)'
                  - message: 'a turn''s attachments cannot be added or removed: add
                      a turn with a new name'
                    rule: '!has(self.prompt) || !has(oldSelf.prompt) || has(self.attachments)
                      == has(oldSelf.attachments)'
                  - message: a steer shares the model calls of the turn that it joins,
                      so it takes no modelSettings
                    rule: '!self.?steer.orValue(false) || !has(self.modelSettings)'
                  - message: 'a turn''s modelSettings cannot be added or removed:
                      add a turn with a new name'
                    rule: '!has(self.prompt) || !has(oldSelf.prompt) || has(self.modelSettings)
                      == has(oldSelf.modelSettings)'
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: 'the prompts may hold 512 KiB together: remove the turns
                    that status already lists'
                  rule: 'self.map(t, has(t.prompt) ? size(bytes(t.prompt)) : 0).sum()
                    <= 524288'
              workspace:
                description: workspace chooses the revision of the Agent's repository
                  to check out.
                properties:
                  revision:
                    description: |-
                      revision is what to check out of the Agent's workspace.git. Unset, it is the default branch. Before each turn
                      the checkout moves to the revision's latest commit, unless that would lose work. A commit hash pins it.
                    maxLength: 255
                    minLength: 1
                    pattern: ^[^-\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$
                    type: string
                type: object
            required:
            - agentRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .closed
              message: a closed session cannot be opened again
              rule: '!oldSelf.?closed.orValue(false) || self.?closed.orValue(false)'
            - fieldPath: .suspend
              message: 'an Ephemeral session cannot be suspended: its history would
                go with its pod'
              rule: '!self.?suspend.orValue(false) || self.?storage.?type.orValue(''Persistent'')
                != ''Ephemeral'''
            - fieldPath: .owner
              message: 'a session''s owner cannot be set, changed or removed after
                its creation: fork the session'
              rule: 'has(self.owner) ? has(oldSelf.owner) && self.owner == oldSelf.owner
                : !has(oldSelf.owner)'
            - fieldPath: .trigger
              message: a session's trigger cannot be set, changed or removed after
                its creation
              rule: 'has(self.trigger) ? has(oldSelf.trigger) && self.trigger == oldSelf.trigger
                : !has(oldSelf.trigger)'
            - fieldPath: .sharedWith
              message: a session with no owner belongs to its whole namespace, so
                it takes no sharedWith
              rule: has(self.owner) || !has(self.sharedWith)
            - fieldPath: .turns
              message: 'others can read a private session''s spec, so it takes no
                prompt: post the turn to the live API, as kubectl parley send does'
              rule: '!has(self.owner) || !has(self.turns) || self.turns.all(t, !has(t.prompt)
                && !has(t.outputSchema) && !has(t.attachments))'
            - fieldPath: .approvals
              message: 'others can read a private session''s spec, so a decision there
                takes no reason: post it to the live API, as kubectl parley approve
                does'
              rule: '!has(self.owner) || !has(self.approvals) || self.approvals.all(a,
                !has(a.reason))'
          status:
            description: status is a bounded view of the session's journal and pod.
            properties:
              agent:
                description: agent is the Agent that the session is bound to. It changes
                  only when a switch has succeeded.
                properties:
                  generation:
                    description: generation is the generation of the Agent's spec.
                      A sleeping session takes a newer one on waking.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  name:
                    description: name is the Agent's name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    type: string
                  providers:
                    description: providers is the session's spec.providers as it was
                      bound.
                    items:
                      description: |-
                        Name names a provider, a plugin or a turn: up to 63 letters, digits, '-', '_' and '.', starting
                        and ending with a letter or a digit.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  uid:
                    description: uid is the Agent's UID.
                    maxLength: 63
                    type: string
                  workspace:
                    description: workspace is true when the agent has one, so that
                      the session's files can be read.
                    type: boolean
                required:
                - generation
                - name
                - uid
                type: object
              asleepSince:
                description: asleepSince is when the session gave up its pod. storage.hibernateAfter
                  counts from it.
                format: date-time
                type: string
              breaker:
                description: breaker is the state of the stale-call breaker.
                properties:
                  lastReset:
                    description: lastReset is the last value of spec.breakerReset
                      that took effect.
                    maxLength: 63
                    type: string
                  staleStreak:
                    description: staleStreak is how many calls in a row made no progress.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  state:
                    description: state is Open while model calls are refused.
                    enum:
                    - Closed
                    - Open
                    type: string
                  threshold:
                    description: threshold is the streak that opens the breaker; 0
                      means that it never opens.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                required:
                - staleStreak
                - state
                - threshold
                type: object
              claimName:
                description: claimName is the session's PersistentVolumeClaim. A hibernated
                  session has none, and wakes onto one of another name.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              conditions:
                description: |-
                  conditions are Ready, Stalled, AgentBound, ProviderAvailable, StorageAvailable, Idle and Succeeded.
                  Unconfined is present only while a runner of an earlier release leaves the sandbox's network open.
                  Hibernated is present only while the session is in the bucket, or is due to be there and is not.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hibernation:
                description: hibernation says how far the session is on its way to
                  the bucket, or back.
                properties:
                  since:
                    description: since is when the state began.
                    format: date-time
                    type: string
                  snapshot:
                    description: snapshot is set while the bucket, and not a volume,
                      has the session.
                    properties:
                      bytes:
                        description: bytes is its size in the bucket.
                        format: int64
                        maximum: 9007199254740991
                        minimum: 0
                        type: integer
                      digest:
                        description: digest is the SHA-256 of its manifest, which
                          has the checksums of all its parts.
                        maxLength: 64
                        type: string
                      id:
                        description: id tells it from that session's other snapshots.
                        maxLength: 63
                        type: string
                      session:
                        description: session is the UID of the session that it was
                          made of, and the value for another's storage.existingSnapshot.
                        maxLength: 63
                        type: string
                    required:
                    - bytes
                    - digest
                    - id
                    - session
                    type: object
                  state:
                    description: state is Saving, Releasing, Hibernated, Waking or
                      Awake.
                    enum:
                    - Saving
                    - Releasing
                    - Hibernated
                    - Waking
                    - Awake
                    type: string
                required:
                - since
                - state
                type: object
              journalID:
                description: journalID identifies the session's history. If a pod
                  reports a different id, the session stalls.
                maxLength: 63
                type: string
              journalSequence:
                description: |-
                  journalSequence is the number of the last journal event that this status reflects. If a pod reports a
                  shorter journal, the session stalls.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              lastActivityAt:
                description: |-
                  lastActivityAt is when a turn was last accepted, finished or asked for approval. idleTimeout and
                  ttlAfterIdle count from it.
                format: date-time
                type: string
              memory:
                description: memory is the session's AgentMemory, and the writes that
                  are still pending.
                properties:
                  lastError:
                    description: lastError is why the pending writes could not be
                      stored. The manager keeps retrying.
                    maxLength: 1024
                    type: string
                  name:
                    description: name is the AgentMemory that the session is bound
                      to. It is created at its first write.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  owedWebhooks:
                    description: owedWebhooks names the Agents whose webhooks have
                      undelivered writes.
                    items:
                      description: AgentName is the name of an Agent.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    maxItems: 2048
                    type: array
                    x-kubernetes-list-type: atomic
                  pendingWrites:
                    description: pendingWrites is how many writes are in the journal
                      and not yet in an AgentMemory.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  scope:
                    description: scope is the memoryScope of that AgentMemory, if
                      it has one.
                    maxLength: 253
                    type: string
                  storedSequence:
                    description: storedSequence is the number of the journal event
                      of the last write that the manager has dealt with.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                type: object
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              pendingApprovals:
                description: pendingApprovals lists the tool calls that wait for a
                  decision in spec.approvals.
                items:
                  description: PendingApproval is a tool call that waits for a decision.
                  properties:
                    answered:
                      description: |-
                        answered is true when spec.approvals had a decision before the deadline, which the runner has yet
                        to record. That decision holds however long the session then takes to wake.
                      type: boolean
                    deadline:
                      description: deadline is when the call is denied if it has no
                        decision.
                      format: date-time
                      type: string
                    delegate:
                      description: delegate is the label of the child that made the
                        call, if one did.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    id:
                      description: id identifies this one call. Use it in spec.approvals.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_.]+$
                      type: string
                    input:
                      description: input is the call's arguments, as a JSON object.
                      maxLength: 8192
                      type: string
                    inputTruncated:
                      description: |-
                        inputTruncated is true when input was cut or left out. Read the whole in the session's log before
                        you allow the call.
                      type: boolean
                    tool:
                      description: tool is the tool that is called.
                      maxLength: 128
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_.]+$
                      type: string
                    turn:
                      description: turn is the turn that made the call.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                  required:
                  - deadline
                  - id
                  - tool
                  - turn
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
              phase:
                description: phase sums up the conditions. A sleeping session is Idle,
                  with no podName.
                enum:
                - Pending
                - Running
                - AwaitingApproval
                - AwaitingCaller
                - Idle
                - Suspended
                - Closed
                type: string
              podName:
                description: podName is the session's pod, while it has one.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              provider:
                description: provider is the provider in use.
                properties:
                  fallback:
                    description: fallback is true when it is not the primary.
                    type: boolean
                  model:
                    description: model is its model.
                    maxLength: 256
                    type: string
                  name:
                    description: name is the provider's name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    type: string
                required:
                - fallback
                - model
                - name
                type: object
              providers:
                description: providers is the state of each provider, in the order
                  of fallback.
                items:
                  description: ProviderStatus is the state of one provider.
                  properties:
                    cooldownUntil:
                      description: cooldownUntil is the time until which the provider
                        is skipped, as long as another can answer.
                      format: date-time
                      type: string
                    lastError:
                      description: lastError is how its last call failed. A call that
                        succeeds clears it.
                      maxLength: 1024
                      type: string
                    name:
                      description: name is the provider's name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              recentUsage:
                description: |-
                  recentUsage is the session's own spend on its way to the ledger. An entry goes some time after its
                  AgentUsage includes it.
                items:
                  description: RecentUsage is what a session spent for one user, Agent
                    and model in one quarter of an hour.
                  properties:
                    agent:
                      description: agent is the Agent's name.
                      maxLength: 63
                      type: string
                    id:
                      description: id is the number of the journal event of its first
                        model call.
                      format: int64
                      maximum: 9007199254740991
                      minimum: 0
                      type: integer
                    model:
                      description: model is the model that was called.
                      maxLength: 256
                      type: string
                    start:
                      description: start is when the quarter of an hour began.
                      format: date-time
                      type: string
                    usage:
                      description: usage is the sum of the model calls so far.
                      properties:
                        cachedInputTokens:
                          description: cachedInputTokens is the part of inputTokens
                            that was read from a provider's cache.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        cost:
                          description: cost is the exact decimal cost of the calls
                            to providers that have a price.
                          maxLength: 64
                          type: string
                        estimated:
                          description: |-
                            estimated is true when a provider reported no usage for some call, whose tokens were then
                            estimated from its size.
                          type: boolean
                        inputTokens:
                          description: inputTokens counts all input, cached or not.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        modelCalls:
                          description: modelCalls counts the calls that a model answered,
                            wholly or in part.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        outputTokens:
                          description: outputTokens counts all output, reasoning included.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        toolCalls:
                          description: toolCalls counts the tool calls that were started.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        totalTokens:
                          description: totalTokens is inputTokens plus outputTokens.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                      required:
                      - cost
                      - inputTokens
                      - modelCalls
                      - outputTokens
                      - totalTokens
                      type: object
                    user:
                      description: user is the author of the turn. It is empty for
                        turns with no known author.
                      maxLength: 512
                      type: string
                  required:
                  - id
                  - start
                  - usage
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              retentionPolicy:
                description: retentionPolicy is what would become of the claim or
                  the snapshot if the session were deleted now.
                enum:
                - Delete
                - Retain
                type: string
              storageSize:
                description: storageSize is the size that the claim asks for, once
                  it is bound.
                maxLength: 32
                type: string
              turnCount:
                description: turnCount is how many turns the session has accepted
                  in all.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              turns:
                description: |-
                  turns lists, oldest first, each accepted turn that is in the spec or unfinished, and the ten latest
                  others. It keeps 16 KiB of one output and 64 KiB of all text, favouring the newest. A hibernated session keeps no text.
                items:
                  description: TurnStatus is the state of one turn.
                  properties:
                    agent:
                      description: agent is the Agent that ran the turn.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    by:
                      description: by is the turn's author, if that is known.
                      maxLength: 512
                      minLength: 1
                      type: string
                    callerDeadline:
                      description: |-
                        callerDeadline is set in the phase AwaitingCaller, in which the turn's sender runs tools of its own. The turn ends
                        then, unless it has their results.
                      format: date-time
                      type: string
                    files:
                      description: files is what the finished turn changed in the
                        workspace. The live API has the diffs.
                      items:
                        description: FileChange is one file that a turn changed.
                        properties:
                          change:
                            description: change is Created, Modified or Deleted.
                            enum:
                            - Created
                            - Modified
                            - Deleted
                            type: string
                          path:
                            description: path is relative to /workspace.
                            maxLength: 4096
                            type: string
                        required:
                        - change
                        - path
                        type: object
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    filesTruncated:
                      description: filesTruncated is true when the turn changed, or
                        may have changed, files that are not listed.
                      type: boolean
                    finishedAt:
                      description: finishedAt is when the turn ended.
                      format: date-time
                      type: string
                    joined:
                      description: |-
                        joined is the turn that this steer became a part of. This entry ends with that one, and repeats its output.
                        The usage and the files are that turn's alone.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    message:
                      description: message gives the cause and the fix when the turn
                        did not complete.
                      maxLength: 8192
                      type: string
                    messageTruncated:
                      description: messageTruncated is true when the message or the
                        warnings were cut to keep status small.
                      type: boolean
                    name:
                      description: name is the turn's name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    output:
                      description: output is the answer, or what there was of it when
                        the turn was stopped.
                      maxLength: 16384
                      type: string
                    outputTruncated:
                      description: outputTruncated is true when output was cut, or
                        structuredOutput left out, to keep status small.
                      type: boolean
                    phase:
                      description: phase is the stage that the turn has reached.
                      enum:
                      - Queued
                      - Running
                      - AwaitingApproval
                      - AwaitingCaller
                      - Completed
                      - Failed
                      - Cancelled
                      type: string
                    posted:
                      description: posted is true for a turn that came through the
                        live API, and so has no entry in the spec.
                      type: boolean
                    promptDigest:
                      description: |-
                        promptDigest is the first 16 hex digits of the SHA-256 of the prompt that this entry answers,
                        with its outputSchema, its attachments and its modelSettings if it has any.
                      maxLength: 64
                      type: string
                    provider:
                      description: provider is the provider that the turn called last.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    startedAt:
                      description: startedAt is when the turn began to run.
                      format: date-time
                      type: string
                    stopReason:
                      description: stopReason is why the turn ended.
                      enum:
                      - Done
                      - MaxToolCalls
                      - Timeout
                      - Cancelled
                      - RuntimeError
                      - ProviderError
                      - BreakerOpen
                      - BudgetExceeded
                      - OutputInvalid
                      - Rejected
                      - Repeating
                      type: string
                    structuredOutput:
                      description: structuredOutput is the object in the answer, for
                        a turn that has an outputSchema.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    usage:
                      description: usage is what the turn has spent.
                      properties:
                        cachedInputTokens:
                          description: cachedInputTokens is the part of inputTokens
                            that was read from a provider's cache.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        cost:
                          description: cost is the exact decimal cost of the calls
                            to providers that have a price.
                          maxLength: 64
                          type: string
                        estimated:
                          description: |-
                            estimated is true when a provider reported no usage for some call, whose tokens were then
                            estimated from its size.
                          type: boolean
                        inputTokens:
                          description: inputTokens counts all input, cached or not.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        modelCalls:
                          description: modelCalls counts the calls that a model answered,
                            wholly or in part.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        outputTokens:
                          description: outputTokens counts all output, reasoning included.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        toolCalls:
                          description: toolCalls counts the tool calls that were started.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        totalTokens:
                          description: totalTokens is inputTokens plus outputTokens.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                      required:
                      - cost
                      - inputTokens
                      - modelCalls
                      - outputTokens
                      - totalTokens
                      type: object
                    warnings:
                      description: warnings are what went wrong without ending the
                        turn.
                      items:
                        maxLength: 1024
                        type: string
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  - phase
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              usage:
                description: |-
                  usage is what the conversation has spent in all, which limits.session bounds. For a fork or an import
                  it includes what the original had spent. The ledger and budgets count only the session's own calls.
                properties:
                  cachedInputTokens:
                    description: cachedInputTokens is the part of inputTokens that
                      was read from a provider's cache.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  cost:
                    description: cost is the exact decimal cost of the calls to providers
                      that have a price.
                    maxLength: 64
                    type: string
                  estimated:
                    description: |-
                      estimated is true when a provider reported no usage for some call, whose tokens were then
                      estimated from its size.
                    type: boolean
                  inputTokens:
                    description: inputTokens counts all input, cached or not.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  modelCalls:
                    description: modelCalls counts the calls that a model answered,
                      wholly or in part.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  outputTokens:
                    description: outputTokens counts all output, reasoning included.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  toolCalls:
                    description: toolCalls counts the tool calls that were started.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  totalTokens:
                    description: totalTokens is inputTokens plus outputTokens.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                required:
                - cost
                - inputTokens
                - modelCalls
                - outputTokens
                - totalTokens
                type: object
              workspace:
                description: workspace is where the workspace's checkout was last
                  brought to, if it has one.
                properties:
                  commit:
                    description: commit is the repository's commit that the workspace
                      was last brought to. The agent may have made other commits since.
                    maxLength: 64
                    type: string
                  pullRequests:
                    description: pullRequests has the numbers of the latest pull requests
                      that the session opened, oldest first.
                    items:
                      format: int64
                      maximum: 9007199254740991
                      minimum: 1
                      type: integer
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  repository:
                    description: repository is the repository's URL.
                    maxLength: 2048
                    type: string
                  revision:
                    description: revision is the revision that the checkout follows.
                      After a change of the spec, it changes when a turn has moved
                      the checkout.
                    maxLength: 255
                    type: string
                required:
                - commit
                - repository
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 63 characters
          rule: size(self.metadata.name) <= 63
        - message: storage.storageClassName cannot change once the session has a journal
          rule: '!oldSelf.?status.?journalID.hasValue() || (has(self.spec.storage.storageClassName)
            ? has(oldSelf.spec.storage.storageClassName) && self.spec.storage.storageClassName
            == oldSelf.spec.storage.storageClassName : !has(oldSelf.spec.storage.storageClassName))'
        - message: 'a volume cannot shrink: storage.size must be at least status.storageSize'
          rule: '!oldSelf.?status.?storageSize.hasValue() || !quantity(string(self.spec.storage.size)).isLessThan(quantity(string(oldSelf.spec.storage.size)))
            || !quantity(string(self.spec.storage.size)).isLessThan(quantity(oldSelf.status.storageSize))'
        - message: a decision cannot be removed while status.pendingApprovals lists
            its id
          rule: '!has(oldSelf.spec.approvals) || !has(oldSelf.status) || !has(oldSelf.status.pendingApprovals)
            || oldSelf.status.pendingApprovals.all(p, !oldSelf.spec.approvals.exists(a,
            a.id == p.id) || has(self.spec.approvals) && self.spec.approvals.exists(a,
            a.id == p.id))'
    selectableFields:
    - jsonPath: .spec.agentRef.name
    - jsonPath: .spec.owner
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
