---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agenttriggers.parley.dev
spec:
  group: parley.dev
  names:
    categories:
    - parley
    kind: AgentTrigger
    listKind: AgentTriggerList
    plural: agenttriggers
    shortNames:
    - atrigger
    singular: agenttrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.session.agentRef.name
      name: Agent
      type: string
    - jsonPath: .status.source
      name: Source
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.active
      name: Active
      type: integer
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.lastOutcome.phase
      name: Last-Outcome
      type: string
    - jsonPath: .status.lastOutcome.finishedAt
      name: Last-Run
      type: date
    - jsonPath: .status.nextRunAt
      name: Next-Run
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AgentTrigger starts turns on a schedule, from a webhook, or from
          a repository's events.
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
            description: spec is what sets the trigger off, and what it then does.
            properties:
              forge:
                description: forge runs the trigger for the issues and pull requests
                  of a repository on GitHub or Gitea.
                properties:
                  allowUsers:
                    description: allowUsers may set the trigger off though they have
                      no write access.
                    items:
                      maxLength: 255
                      minLength: 1
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  apiURL:
                    description: apiURL is the root of the server's API. Unset, it
                      follows from url.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL with no user name,
                        password, spaces or fragment
                      rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
                  app:
                    description: app makes a GitHub App the bot.
                    properties:
                      id:
                        description: id is the App's id.
                        format: int64
                        maximum: 9007199254740991
                        minimum: 1
                        type: integer
                      privateKeySecretRef:
                        description: privateKeySecretRef holds the App's private key,
                          as PEM.
                        properties:
                          key:
                            description: key is the entry of its data.
                            maxLength: 253
                            minLength: 1
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                            type: string
                          name:
                            description: name is the name of the object.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - id
                    - privateKeySecretRef
                    type: object
                  caSecretRef:
                    description: caSecretRef holds PEM certificates to trust besides
                      the system's.
                    properties:
                      key:
                        description: key is the entry of its data.
                        maxLength: 253
                        minLength: 1
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: name is the name of the object.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  events:
                    default:
                    - Mention
                    - Review
                    description: events are what sets the trigger off.
                    items:
                      description: ForgeEvent is something that happens to an issue
                        or a pull request.
                      enum:
                      - PullRequestOpened
                      - PullRequestPushed
                      - Mention
                      - Label
                      - Review
                      type: string
                    maxItems: 5
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  ignoreUsers:
                    description: ignoreUsers never set it off. The bot itself never
                      does.
                    items:
                      maxLength: 255
                      minLength: 1
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  labels:
                    description: labels are those that the event Label is for.
                    items:
                      maxLength: 255
                      minLength: 1
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  tokenSecretRef:
                    description: tokenSecretRef holds the token of the bot's account,
                      which looks up people's access and writes the outcomes.
                    properties:
                      key:
                        description: key is the entry of its data.
                        maxLength: 253
                        minLength: 1
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: name is the name of the object.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  type:
                    description: type is the kind of server.
                    enum:
                    - GitHub
                    - Gitea
                    type: string
                  url:
                    description: url is the repository's address, as in the Agent's
                      workspace.git.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL with no user name,
                        password, spaces or fragment
                      rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
                  webhookSecretRef:
                    description: webhookSecretRef holds the secret of the repository's
                      webhook.
                    properties:
                      key:
                        description: key is the entry of its data.
                        maxLength: 253
                        minLength: 1
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: name is the name of the object.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                required:
                - type
                - url
                - webhookSecretRef
                type: object
                x-kubernetes-validations:
                - message: set either tokenSecretRef or app
                  rule: has(self.tokenSecretRef) != has(self.app)
                - message: app goes only with the type GitHub
                  rule: '!has(self.app) || self.type == ''GitHub'''
                - message: labels and the event Label go together
                  rule: has(self.labels) == ('Label' in self.events)
              keepSessions:
                default: 10
                description: keepSessions is how many sessions are kept of those that
                  no later event can continue. Older ones are deleted.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              maxActive:
                default: 5
                description: maxActive is how many runs may be at work at once. Others
                  wait in order.
                format: int32
                maximum: 200
                minimum: 1
                type: integer
              notify:
                description: notify reports each run's outcome to a URL, at least
                  once.
                properties:
                  signingSecretRef:
                    description: signingSecretRef holds the key that signs each request,
                      as Standard Webhooks defines it.
                    properties:
                      key:
                        description: key is the entry of its data.
                        maxLength: 253
                        minLength: 1
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: name is the name of the object.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  url:
                    description: url gets a POST for each run that ends.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL with no user name,
                        password, spaces or fragment
                      rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
                required:
                - signingSecretRef
                - url
                type: object
              prompt:
                description: |-
                  prompt is the template of each turn's prompt. {{ EXPRESSION }} is replaced with the value of that CEL expression.
                  Text from an event is marked as untrusted.
                maxLength: 65536
                minLength: 1
                pattern: \S
                type: string
              schedule:
                description: schedule runs the trigger at set times.
                properties:
                  catchUpDeadline:
                    default: 12h
                    description: catchUpDeadline is how late a run may start. After
                      an outage, only the latest time that was missed is run.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in the units
                        ms, s, m and h (a day is 24h)
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                  cron:
                    description: cron has five fields, such as "0 3 * * *", or is
                      a name such as @daily.
                    maxLength: 256
                    minLength: 1
                    type: string
                  overlap:
                    default: Skip
                    description: |-
                      overlap says what becomes of a run that is due while an earlier one is unfinished: Skip it, Queue it, or
                      Replace the earlier one.
                    enum:
                    - Skip
                    - Queue
                    - Replace
                    type: string
                  session:
                    default: New
                    description: session is New for a session of its own for each
                      run, or Continue for one session that takes them all.
                    enum:
                    - New
                    - Continue
                    type: string
                  timeZone:
                    default: UTC
                    description: timeZone is a name of the IANA database, such as
                      Europe/Berlin.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - cron
                type: object
              session:
                description: session is the template of each session's spec.
                properties:
                  agentRef:
                    description: agentRef names the Agent. Whoever writes the trigger
                      needs the verb "use" on it.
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
                  idleTimeout:
                    description: idleTimeout is how long a session keeps its pod after
                      a run. The default is 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in the units
                        ms, s, m and h (a day is 24h)
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                  limits:
                    description: limits lowers the Agent's limits.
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
                            description: storage is the largest storage.size that
                              a session may ask for.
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
                            - message: must be a duration from 1s to 720h, in the
                                units ms, s, m and h (a day is 24h)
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
                    description: memoryScope says whose memory the sessions have.
                      Whoever writes the trigger needs the right to it.
                    maxLength: 253
                    pattern: ^[^\x00-\x1f\x7f]*$
                    type: string
                  owner:
                    description: owner makes the sessions private. It must be the
                      user name of whoever writes the trigger.
                    maxLength: 512
                    minLength: 1
                    type: string
                  permissions:
                    description: permissions narrows the Agent's.
                    enum:
                    - ReadOnly
                    - Ask
                    - Edit
                    - Full
                    type: string
                  providers:
                    description: providers chooses and orders some of the Agent's
                      providers.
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
                    description: sharedWith names the users and the groups who share
                      the private sessions.
                    items:
                      description: UserName is a name by which the API server knows
                        a user, as kubectl auth whoami shows it.
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  statusOutput:
                    description: statusOutput is Omit to keep the model's answers
                      out of the sessions' status.
                    enum:
                    - Include
                    - Omit
                    type: string
                  storage:
                    description: storage describes each new session's volume.
                    properties:
                      hibernateAfter:
                        description: |-
                          hibernateAfter is how long a session sleeps before it moves to the manager's bucket. The default is that of the
                          Agent's sessionDefaults, or else 24h.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 0s to 87600h, in the units
                            ms, s, m and h (a day is 24h)
                          rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                            && duration(self) <= duration('87600h')
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: size is the volume's size. The default is that
                          of the Agent's sessionDefaults, or else 1Gi.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size from 16Mi to 64Ti, such as 10Gi
                          rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                            && !quantity(string(self)).isLessThan(quantity('16Mi'))
                            && !quantity(string(self)).isGreaterThan(quantity('64Ti'))
                      storageClassName:
                        description: storageClassName is the claim's class.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    type: object
                  ttlAfterIdle:
                    description: |-
                      ttlAfterIdle deletes a session that has had nothing to do for this long. The default is 720h for the sessions of a
                      webhook or a forge, and none for those of a schedule.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in the units
                        ms, s, m and h (a day is 24h)
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                  workspace:
                    description: workspace chooses the revision to check out. A run
                      for a pull request takes that request's head instead.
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
                - fieldPath: .sharedWith
                  message: a session with no owner belongs to its whole namespace,
                    so it takes no sharedWith
                  rule: has(self.owner) || !has(self.sharedWith)
              suspend:
                description: suspend starts no further run. Events are still stored,
                  and wait. A schedule's times are skipped.
                type: boolean
              webhook:
                description: webhook runs the trigger for authenticated HTTP requests.
                properties:
                  filter:
                    description: filter is true for the events to run. Unset, all
                      are run.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  id:
                    description: |-
                      id gives a string, and events with the same one run once. Unset, it is the header Webhook-Id or Idempotency-Key, or
                      else a digest of the body.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  signingSecretRef:
                    description: signingSecretRef holds the key with which the sender
                      signs each request, as Standard Webhooks defines it.
                    properties:
                      key:
                        description: key is the entry of its data.
                        maxLength: 253
                        minLength: 1
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: name is the name of the object.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  subject:
                    description: subject gives a string, and events with the same
                      one are turns of one session. Unset, each has a session of its
                      own.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  tokenSecretRef:
                    description: tokenSecretRef holds the bearer token that each request
                      must have.
                    properties:
                      key:
                        description: key is the entry of its data.
                        maxLength: 253
                        minLength: 1
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: name is the name of the object.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'a webhook is never open: set either signingSecretRef or
                    tokenSecretRef'
                  rule: has(self.signingSecretRef) != has(self.tokenSecretRef)
            required:
            - prompt
            - session
            type: object
            x-kubernetes-validations:
            - message: set exactly one of schedule, webhook and forge
              rule: '[has(self.schedule), has(self.webhook), has(self.forge)].exists_one(set,
                set)'
          status:
            description: status has the latest runs, and the next.
            properties:
              active:
                description: active is how many runs are at work.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
              conditions:
                description: |-
                  conditions has Ready. If that is false, its message says what to do, such as the command that grants a Secret.
                  A trigger with a forge or a notify also has Reported, which is false while a report fails.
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
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastOutcome:
                description: lastOutcome is the run that last succeeded or failed.
                properties:
                  event:
                    description: event describes what set it off.
                    maxLength: 256
                    type: string
                  finishedAt:
                    description: finishedAt is when it ended.
                    format: date-time
                    type: string
                  message:
                    description: message explains the reason.
                    maxLength: 1024
                    type: string
                  name:
                    description: name is the name of the AgentTriggerRun.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  phase:
                    description: phase is Waiting, Starting or Running, and then Succeeded,
                      Failed or Skipped.
                    enum:
                    - Waiting
                    - Starting
                    - Running
                    - Succeeded
                    - Failed
                    - Skipped
                    type: string
                  reason:
                    description: reason is why the run waits, failed or was skipped,
                      as one word.
                    maxLength: 64
                    type: string
                  receivedAt:
                    description: receivedAt is when it was stored.
                    format: date-time
                    type: string
                  session:
                    description: session is the name of the AgentSession that has
                      the run's turn.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  startedAt:
                    description: startedAt is when the run stopped waiting.
                    format: date-time
                    type: string
                  turn:
                    description: turn is the name of that turn.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    type: string
                required:
                - name
                type: object
              nextRunAt:
                description: nextRunAt is a schedule's next time.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              runs:
                description: runs are the latest that were not skipped, newest first.
                items:
                  description: RunSummary repeats what an AgentTriggerRun says of
                    itself.
                  properties:
                    event:
                      description: event describes what set it off.
                      maxLength: 256
                      type: string
                    finishedAt:
                      description: finishedAt is when it ended.
                      format: date-time
                      type: string
                    message:
                      description: message explains the reason.
                      maxLength: 1024
                      type: string
                    name:
                      description: name is the name of the AgentTriggerRun.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    phase:
                      description: phase is Waiting, Starting or Running, and then
                        Succeeded, Failed or Skipped.
                      enum:
                      - Waiting
                      - Starting
                      - Running
                      - Succeeded
                      - Failed
                      - Skipped
                      type: string
                    reason:
                      description: reason is why the run waits, failed or was skipped,
                        as one word.
                      maxLength: 64
                      type: string
                    receivedAt:
                      description: receivedAt is when it was stored.
                      format: date-time
                      type: string
                    session:
                      description: session is the name of the AgentSession that has
                        the run's turn.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    startedAt:
                      description: startedAt is when the run stopped waiting.
                      format: date-time
                      type: string
                    turn:
                      description: turn is the name of that turn.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              skips:
                description: skips are the latest events that did not run, newest
                  first, each with its reason.
                items:
                  description: RunSummary repeats what an AgentTriggerRun says of
                    itself.
                  properties:
                    event:
                      description: event describes what set it off.
                      maxLength: 256
                      type: string
                    finishedAt:
                      description: finishedAt is when it ended.
                      format: date-time
                      type: string
                    message:
                      description: message explains the reason.
                      maxLength: 1024
                      type: string
                    name:
                      description: name is the name of the AgentTriggerRun.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    phase:
                      description: phase is Waiting, Starting or Running, and then
                        Succeeded, Failed or Skipped.
                      enum:
                      - Waiting
                      - Starting
                      - Running
                      - Succeeded
                      - Failed
                      - Skipped
                      type: string
                    reason:
                      description: reason is why the run waits, failed or was skipped,
                        as one word.
                      maxLength: 64
                      type: string
                    receivedAt:
                      description: receivedAt is when it was stored.
                      format: date-time
                      type: string
                    session:
                      description: session is the name of the AgentSession that has
                        the run's turn.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    startedAt:
                      description: startedAt is when the run stopped waiting.
                      format: date-time
                      type: string
                    turn:
                      description: turn is the name of that turn.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              source:
                description: source is the kind of the trigger's source.
                enum:
                - Schedule
                - Webhook
                - Forge
                type: string
              url:
                description: url is where a webhook's or a forge's events are to be
                  sent.
                maxLength: 2304
                type: string
              waiting:
                description: waiting is how many runs have not started.
                format: int32
                maximum: 1000000
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
