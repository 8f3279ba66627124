---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agents.parley.dev
spec:
  group: parley.dev
  names:
    categories:
    - parley
    kind: Agent
    listKind: AgentList
    plural: agents
    shortNames:
    - ag
    singular: agent
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.harness.type
      name: Harness
      type: string
    - jsonPath: .spec.providers[0].name
      name: Provider
      type: string
    - jsonPath: .spec.providers[0].model
      name: Model
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.warmPool.ready
      name: Warm
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Agent configures the instructions, providers, workspace and limits that a session uses. A session can
          restrict what its Agent allows, but can never extend it.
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
            description: spec defines the agent. An edit reaches its sessions between
              their turns.
            properties:
              approvalTimeout:
                default: 24h
                description: approvalTimeout is how long a tool call waits for a decision
                  before it is denied.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 8760h, in the units ms, s,
                    m and h (a day is 24h)
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                    && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
              auxiliaryProvider:
                description: |-
                  auxiliaryProvider is a cheaper model for summaries and memory flushes. Without it, and when it fails,
                  the provider in use makes them.
                properties:
                  api:
                    default: ChatCompletions
                    description: 'api is the protocol to speak: OpenAI''s ChatCompletions
                      or Responses, or Anthropic''s Messages.'
                    enum:
                    - ChatCompletions
                    - Responses
                    - Messages
                    type: string
                  apiKeySecretRef:
                    description: |-
                      apiKeySecretRef is where the key is. Only the runner reads it, at each call, so a rotated key
                      needs no restart. Leave it out for a server that takes no key.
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
                  baseURL:
                    description: |-
                      baseURL is where the API is served, such as http://vllm.models.svc:8000/v1. A trailing slash, the
                      whole path of the call and a query are all accepted. The default is the model proxy where that
                      applies, and otherwise OpenAI's URL, or Anthropic's for Messages.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL with no user name,
                        password, spaces or fragment
                      rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
                  caConfigMapRef:
                    description: caConfigMapRef holds PEM certificates to trust besides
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
                  contextWindow:
                    description: |-
                      contextWindow is how many tokens the model takes, its reply included. The thresholds of spec.context
                      follow it. Unset, they assume 128000.
                    format: int32
                    maximum: 100000000
                    minimum: 1
                    type: integer
                  headers:
                    description: headers are added to every request.
                    items:
                      description: Header is an HTTP header for a provider.
                      properties:
                        name:
                          description: name is the header's name.
                          maxLength: 128
                          minLength: 1
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                          type: string
                          x-kubernetes-validations:
                          - message: this header belongs to the HTTP transport and
                              cannot be set
                            rule: '!(self.lowerAscii() in [''host'', ''content-length'',
                              ''transfer-encoding'', ''connection'', ''accept-encoding''])'
                        secretRef:
                          description: secretRef holds the header's value, which is
                            then protected like an API key.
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
                        value:
                          description: value is the header's value, when it is no
                            secret.
                          maxLength: 8192
                          minLength: 1
                          pattern: ^[^\x00-\x1f\x7f]+$
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of value and secretRef
                        rule: has(self.value) != has(self.secretRef)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  httpProxy:
                    description: httpProxy is a forward proxy to reach the provider
                      through.
                    properties:
                      credentialsSecretRef:
                        description: credentialsSecretRef holds USER:PASSWORD, for
                          a proxy that asks for them.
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
                        description: url is the proxy's address, such as http://proxy.corp.example:3128.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http:// or https:// URL with no user
                            name, password, spaces or fragment
                          rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                            && isURL(self)
                    required:
                    - url
                    type: object
                  maxAttempts:
                    default: 3
                    description: maxAttempts is how often one call is tried on this
                      provider, where the error is worth a retry.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  maxOutputTokens:
                    description: |-
                      maxOutputTokens bounds one reply. Unset, the provider decides; Messages, which demands a bound, is
                      sent 64000, or less where the model or the server refuses that.
                    format: int32
                    maximum: 10000000
                    minimum: 1
                    type: integer
                  model:
                    description: |-
                      model is the name that the provider knows the model by. litellm_proxy/X is the model X behind
                      spec.modelProxy.
                    maxLength: 256
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: the name of a model must follow litellm_proxy/
                      rule: self != 'litellm_proxy/'
                  name:
                    description: name identifies the provider in a session's spec
                      and status.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    type: string
                  price:
                    description: price turns this provider's tokens into a cost.
                    properties:
                      cacheWritePerMillion:
                        description: |-
                          cacheWritePerMillion is the price of input tokens written to the provider's cache. The default is
                          inputPerMillion.
                        maxLength: 22
                        pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                        type: string
                      cachedInputPerMillion:
                        description: |-
                          cachedInputPerMillion is the price of input tokens read from the provider's cache. The default is
                          inputPerMillion.
                        maxLength: 22
                        pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                        type: string
                      inputPerMillion:
                        description: inputPerMillion is the price of input tokens.
                        maxLength: 22
                        pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                        type: string
                      outputPerMillion:
                        description: outputPerMillion is the price of output tokens,
                          reasoning included.
                        maxLength: 22
                        pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                        type: string
                    required:
                    - inputPerMillion
                    - outputPerMillion
                    type: object
                  reasoningEffort:
                    description: reasoningEffort is sent as it is written, such as
                      low, medium or high, and only when it is set.
                    maxLength: 32
                    pattern: ^[A-Za-z]+$
                    type: string
                  staleTimeout:
                    default: 180s
                    description: |-
                      staleTimeout is how long a call may make no progress before it is aborted and counted toward the
                      breaker. A model that has signalled that it is reasoning may stay silent for 20 minutes, if that is
                      longer.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 24h, in the units
                        ms, s, m and h (a day is 24h)
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('24h')
                  stream:
                    default: true
                    description: |-
                      stream asks for the reply as it is written. Without it, the whole reply must arrive within
                      staleTimeout.
                    type: boolean
                  temperature:
                    description: temperature is sent only when it is set.
                    maximum: 2
                    minimum: 0
                    type: number
                required:
                - model
                - name
                type: object
                x-kubernetes-validations:
                - message: set caSecretRef or caConfigMapRef, not both
                  rule: '!(has(self.caSecretRef) && has(self.caConfigMapRef))'
              breaker:
                description: |-
                  breaker is a circuit breaker, which stops a session from waiting again and again for a provider that
                  hangs.
                properties:
                  threshold:
                    description: |-
                      threshold is how many calls in a row must hit staleTimeout to open the breaker. The default is 5; 0
                      turns it off.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                type: object
              callerTimeout:
                description: callerTimeout is how long a turn waits for the results
                  of tools that its caller runs, before it ends. Unset, it is 1h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 8760h, in the units ms, s,
                    m and h (a day is 24h)
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                    && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
              context:
                description: context sets when a long conversation is shortened to
                  fit the model's context window.
                properties:
                  compactAfterTurns:
                    description: compactAfterTurns also compacts after this many turns,
                      whatever their size. 0 turns that off.
                    format: int32
                    maximum: 100000
                    minimum: 0
                    type: integer
                  compactAtTokens:
                    description: |-
                      compactAtTokens is the size past which the middle of the conversation becomes one summary. Unset, it
                      is 75% of the window.
                    format: int32
                    maximum: 100000000
                    minimum: 1
                    type: integer
                  keepMessages:
                    default: 20
                    description: keepMessages is how many of the latest messages a
                      compaction leaves as they are.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                  snipAtTokens:
                    description: |-
                      snipAtTokens is the request size past which old tool results are truncated, oldest first. Unset, it is
                      50% of the window.
                    format: int32
                    maximum: 100000000
                    minimum: 1
                    type: integer
                type: object
              delegation:
                description: delegation gives the agent the tool delegate_agent. {}
                  takes the defaults.
                properties:
                  maxSubtasks:
                    default: 8
                    description: maxSubtasks is how many subtasks one call of delegate_agent
                      may have.
                    format: int32
                    maximum: 32
                    minimum: 1
                    type: integer
                  maxTurns:
                    default: 25
                    description: maxTurns is how many model replies a child gets for
                      one subtask. A call may ask for fewer.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                type: object
              harness:
                default:
                  type: Native
                description: harness chooses the program that runs the agent loop.
                properties:
                  claudeCode:
                    description: claudeCode holds the options of the type ClaudeCode.
                    properties:
                      maxThinkingTokens:
                        description: |-
                          maxThinkingTokens is the budget for the model's thinking in one reply. 0 turns thinking off. Unset,
                          Claude Code decides.
                        format: int32
                        maximum: 1000000
                        minimum: 0
                        type: integer
                    type: object
                  codex:
                    description: codex holds the options of the type Codex.
                    properties:
                      reasoningSummary:
                        description: |-
                          reasoningSummary is how much of its reasoning the model is asked to report: auto, concise, detailed
                          or none. Unset, Codex decides.
                        enum:
                        - auto
                        - concise
                        - detailed
                        - none
                        type: string
                    type: object
                  openCode:
                    description: openCode holds the options of the type OpenCode.
                    properties:
                      maxSteps:
                        description: |-
                          maxSteps is the model call of a turn at which OpenCode tells the model to stop using tools and answer.
                          Unset, there is none.
                        format: int32
                        maximum: 100000
                        minimum: 1
                        type: integer
                    type: object
                  type:
                    default: Native
                    description: |-
                      type is Native for Parley's own loop, or ClaudeCode, Codex or OpenCode for that CLI, which
                      workspace.image must then have. kubectl parley harnesses shows what each can do.
                    enum:
                    - Native
                    - ClaudeCode
                    - Codex
                    - OpenCode
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .claudeCode
                  messageExpression: '''harness '' + self.type + '' does not match
                    the options in claudeCode: remove them, or set type to ClaudeCode'''
                  rule: '!has(self.claudeCode) || self.type == ''ClaudeCode'''
                - fieldPath: .codex
                  messageExpression: '''harness '' + self.type + '' does not match
                    the options in codex: remove them, or set type to Codex'''
                  rule: '!has(self.codex) || self.type == ''Codex'''
                - fieldPath: .openCode
                  messageExpression: '''harness '' + self.type + '' does not match
                    the options in openCode: remove them, or set type to OpenCode'''
                  rule: '!has(self.openCode) || self.type == ''OpenCode'''
              instructions:
                description: instructions is the system prompt.
                maxLength: 262144
                type: string
              limits:
                description: limits bounds each session of this agent.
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
              memory:
                description: memory gives the agent the memory tool, and adds the
                  saved entries to its prompt. {} takes the defaults.
                properties:
                  flushMinTurns:
                    default: 6
                    description: |-
                      flushMinTurns is how many turns must have passed since the last flush for another to run before a sleep,
                      a suspension, a close or a switch. A flush is a model call that saves facts from the conversation to
                      memory. One also runs before every compaction. 0 turns all flushes off.
                    format: int32
                    maximum: 100000
                    minimum: 0
                    type: integer
                  flushTimeout:
                    default: 60s
                    description: |-
                      flushTimeout is how long a flush may take on the auxiliary provider, and then again on the main one.
                      When a switch is waiting for the flush, both share this time.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 1h, in the units ms,
                        s, m and h
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('1h')
                  maxBytes:
                    default: 16384
                    description: maxBytes is how much content makes a memory full.
                      All of it is in every request to the model.
                    format: int32
                    maximum: 131072
                    minimum: 256
                    type: integer
                  maxEntries:
                    default: 128
                    description: maxEntries is how many entries make a memory full.
                      A full one refuses writes, and evicts nothing.
                    format: int32
                    maximum: 256
                    minimum: 1
                    type: integer
                  sharing:
                    default: Scoped
                    description: |-
                      sharing is Scoped for sessions to share a memory only when they have the same memoryScope, or Shared
                      for all of the agent's sessions to share the AgentMemory that has the Agent's name.
                    enum:
                    - Scoped
                    - Shared
                    type: string
                  webhook:
                    description: webhook receives every write, at least once.
                    properties:
                      caConfigMapRef:
                        description: caConfigMapRef holds PEM certificates to trust
                          besides the system's.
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
                      headers:
                        description: headers are added to every request.
                        items:
                          description: Header is an HTTP header for a provider.
                          properties:
                            name:
                              description: name is the header's name.
                              maxLength: 128
                              minLength: 1
                              pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                              type: string
                              x-kubernetes-validations:
                              - message: this header belongs to the HTTP transport
                                  and cannot be set
                                rule: '!(self.lowerAscii() in [''host'', ''content-length'',
                                  ''transfer-encoding'', ''connection'', ''accept-encoding''])'
                            secretRef:
                              description: secretRef holds the header's value, which
                                is then protected like an API key.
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
                            value:
                              description: value is the header's value, when it is
                                no secret.
                              maxLength: 8192
                              minLength: 1
                              pattern: ^[^\x00-\x1f\x7f]+$
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of value and secretRef
                            rule: has(self.value) != has(self.secretRef)
                        maxItems: 32
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      httpProxy:
                        description: httpProxy is a forward proxy to reach the webhook
                          through.
                        properties:
                          credentialsSecretRef:
                            description: credentialsSecretRef holds USER:PASSWORD,
                              for a proxy that asks for them.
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
                            description: url is the proxy's address, such as http://proxy.corp.example:3128.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: must be an http:// or https:// URL with no
                                user name, password, spaces or fragment
                              rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                                && isURL(self)
                        required:
                        - url
                        type: object
                      url:
                        description: url gets one POST of JSON for each write, from
                          the session's runner.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http:// or https:// URL with no user
                            name, password, spaces or fragment
                          rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                            && isURL(self)
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: set caSecretRef or caConfigMapRef, not both
                      rule: '!(has(self.caSecretRef) && has(self.caConfigMapRef))'
                type: object
              modelProxy:
                description: modelProxy is a gateway, such as LiteLLM, in front of
                  some or all of the providers.
                properties:
                  apiKeySecretRef:
                    description: apiKeySecretRef is where the gateway's key is.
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
                  baseURL:
                    description: baseURL is the gateway's address. It needs no /v1.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL with no user name,
                        password, spaces or fragment
                      rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
                  route:
                    default: Prefixed
                    description: route is Prefixed to take only the models named litellm_proxy/...,
                      or All to take every model.
                    enum:
                    - Prefixed
                    - All
                    type: string
                required:
                - baseURL
                type: object
              permissions:
                default: Full
                description: |-
                  permissions is ReadOnly to allow reads, Edit to add file writes but no shell, Ask to allow reads and
                  ask a person for the rest, or Full to allow all.
                enum:
                - ReadOnly
                - Ask
                - Edit
                - Full
                type: string
              plugins:
                description: plugins add guidance, aliases, virtual tools and blocks.
                items:
                  description: Plugin is a manifest, which is text and never code.
                  properties:
                    configMapRef:
                      description: configMapRef holds the manifest under the key plugin.json.
                      properties:
                        name:
                          description: name is the name of the ConfigMap.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    manifest:
                      description: manifest is the plugin itself.
                      properties:
                        blockedTools:
                          description: blockedTools do not run, under any alias.
                          items:
                            description: ToolName is the name under which a tool is
                              offered to a model.
                            maxLength: 128
                            minLength: 1
                            pattern: ^[-A-Za-z0-9_.]+$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: set
                        description:
                          description: description is shown in the summary.
                          maxLength: 4096
                          type: string
                        hooks:
                          description: hooks add text before and after each turn.
                          properties:
                            afterTurn:
                              description: afterTurn is put in the log when the turn
                                ends.
                              maxLength: 8192
                              type: string
                            beforePrompt:
                              description: beforePrompt reaches the model with the
                                user's prompt.
                              maxLength: 8192
                              type: string
                          type: object
                        name:
                          description: name identifies the plugin in events and in
                            the summary.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                        toolAliases:
                          description: toolAliases are other names for tools. Each
                            runs its base tool, under that tool's rules.
                          items:
                            description: ToolAlias is another name for a tool.
                            properties:
                              baseTool:
                                description: baseTool is the tool that runs.
                                maxLength: 128
                                minLength: 1
                                pattern: ^[-A-Za-z0-9_.]+$
                                type: string
                              description:
                                description: description is what the model is told.
                                  The default is the base tool's.
                                maxLength: 4096
                                type: string
                              name:
                                description: name is what the model calls.
                                maxLength: 64
                                pattern: ^[A-Za-z_][-A-Za-z0-9_]*$
                                type: string
                            required:
                            - baseTool
                            - name
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        toolHooks:
                          additionalProperties:
                            description: ToolHook is the text that a plugin adds to
                              calls of one tool.
                            properties:
                              afterResult:
                                description: afterResult reaches the model with the
                                  result.
                                maxLength: 8192
                                type: string
                              beforeTool:
                                description: beforeTool is put in the log before the
                                  call, and reaches the model with its result.
                                maxLength: 8192
                                type: string
                              blockMessage:
                                description: blockMessage blocks the tool, and is
                                  what the model is told.
                                maxLength: 8192
                                type: string
                            type: object
                          description: toolHooks add text to tool calls, or block
                            them. The key is the tool's name.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: a tool's name has at most 64 characters
                            rule: self.all(name, size(name) <= 64)
                        tools:
                          description: tools is shown in the summary. It grants nothing.
                          items:
                            description: ToolName is the name under which a tool is
                              offered to a model.
                            maxLength: 128
                            minLength: 1
                            pattern: ^[-A-Za-z0-9_.]+$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        version:
                          description: version is shown in the summary.
                          maxLength: 64
                          type: string
                        virtualTools:
                          description: virtualTools answer from a template.
                          items:
                            description: VirtualTool is a tool that answers from a
                              template.
                            properties:
                              description:
                                description: description is what the model is told.
                                maxLength: 4096
                                type: string
                              name:
                                description: name is what the model calls.
                                maxLength: 64
                                pattern: ^[A-Za-z_][-A-Za-z0-9_]*$
                                type: string
                              parameters:
                                description: parameters is the JSON Schema of the
                                  arguments.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              responseTemplate:
                                description: responseTemplate is the answer, in which
                                  {argument} is filled in.
                                maxLength: 32768
                                minLength: 1
                                type: string
                            required:
                            - name
                            - responseTemplate
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of manifest and configMapRef
                    rule: has(self.manifest) != has(self.configMapRef)
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              pod:
                description: pod adjusts the pods of this agent's sessions.
                properties:
                  annotations:
                    additionalProperties:
                      description: AnnotationValue is the value of a pod's annotation.
                      maxLength: 4096
                      type: string
                    description: annotations are added to the pod. Those that Parley
                      sets itself are refused.
                    maxProperties: 60
                    type: object
                    x-kubernetes-validations:
                    - message: parley.dev/* and dev.gvisor.spec.mount.shared.* are
                        set by Parley
                      rule: self.all(k, !k.startsWith('parley.dev/') && !k.startsWith('dev.gvisor.spec.mount.shared.'))
                    - message: Parley sets karpenter.sh/do-not-disrupt and cluster-autoscaler.kubernetes.io/safe-to-evict,
                        by whether the pod runs a turn
                      rule: '!(''karpenter.sh/do-not-disrupt'' in self) && !(''cluster-autoscaler.kubernetes.io/safe-to-evict''
                        in self)'
                    - message: Parley sets kubectl.kubernetes.io/default-container,
                        so that kubectl exec lands in the sandbox
                      rule: '!(''kubectl.kubernetes.io/default-container'' in self)'
                    - message: Parley sets the skip-containers annotations of EKS
                        and Azure, so that the sandbox gets no cloud identity
                      rule: '!(''eks.amazonaws.com/skip-containers'' in self) && !(''azure.workload.identity/skip-containers''
                        in self)'
                    - message: azure.workload.identity/inject-proxy-sidecar would
                        serve the pod's cloud identity on loopback, where the sandbox
                        can reach it
                      rule: '!(''azure.workload.identity/inject-proxy-sidecar'' in
                        self)'
                  egress:
                    description: |-
                      egress is what the pod's NetworkPolicy lets it reach. Open, the default, is everything but
                      link-local addresses and the clouds' metadata services. DNSOnly is the cluster's DNS alone: add a
                      NetworkPolicy of your own that allows the providers. Both allow DNS at a link-local address.
                    enum:
                    - Open
                    - DNSOnly
                    type: string
                  imagePullSecrets:
                    description: imagePullSecrets are used to pull the pod's images.
                    items:
                      description: SecretRef names a Secret in the Agent's namespace.
                      properties:
                        name:
                          description: name is the name of the Secret.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a Kubernetes label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: labels are added to the pod, for example for a NetworkPolicy
                      of your own to select.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: parley.dev/* and app.kubernetes.io/managed-by are set
                        by Parley
                      rule: self.all(k, !k.startsWith('parley.dev/') && k != 'app.kubernetes.io/managed-by')
                  nodeSelector:
                    additionalProperties:
                      description: LabelValue is the value of a Kubernetes label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: nodeSelector restricts the pod to nodes with these
                      labels.
                    maxProperties: 64
                    type: object
                  priorityClassName:
                    description: priorityClassName sets the pod's scheduling priority.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  resources:
                    description: resources are the runner's. By default it requests
                      10m of CPU and 32Mi, and may use 512Mi.
                    properties:
                      limits:
                        description: limits is the most that the container may use.
                        properties:
                          cpu:
                            anyOf:
                            - type: integer
                            - type: string
                            description: cpu is in cores, such as 500m or 2.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          ephemeral-storage:
                            anyOf:
                            - type: integer
                            - type: string
                            description: ephemeral-storage is space on the node's
                              own disk, in bytes.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: memory is in bytes, such as 512Mi.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                        type: object
                      requests:
                        description: requests is what the scheduler sets aside.
                        properties:
                          cpu:
                            anyOf:
                            - type: integer
                            - type: string
                            description: cpu is in cores, such as 500m or 2.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          ephemeral-storage:
                            anyOf:
                            - type: integer
                            - type: string
                            description: ephemeral-storage is space on the node's
                              own disk, in bytes.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: memory is in bytes, such as 512Mi.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                        type: object
                    type: object
                  runtimeClassName:
                    description: |-
                      runtimeClassName runs the pod under a stronger sandbox, such as gVisor or Kata. gVisor will probably need
                      workspace.network.mode: Pod.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  serviceAccountName:
                    description: |-
                      serviceAccountName is the pod's ServiceAccount. The default is the namespace's. The sandbox never has its token, and
                      acts with its rights only through a credential with serviceAccountToken. Creating such an Agent, or changing its spec,
                      takes the right to create the account's serviceaccounts/token.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  tolerations:
                    description: tolerations let the pod onto tainted nodes.
                    items:
                      description: Toleration matches a node's taint, as in a pod's
                        spec.
                      properties:
                        effect:
                          description: effect is the taint's effect. Empty matches
                            every effect.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: key is the taint's key. Empty, with the operator
                            Exists, matches every taint.
                          maxLength: 317
                          type: string
                        operator:
                          description: operator is Equal, the default, or Exists.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        tolerationSeconds:
                          description: tolerationSeconds is how long the pod stays
                            on a node after a NoExecute taint appears.
                          format: int64
                          maximum: 31536000
                          minimum: 0
                          type: integer
                        value:
                          description: value is the taint's value, for the operator
                            Equal.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              providers:
                description: |-
                  providers are the models that may answer. The first is the primary; the rest are fallbacks, in
                  order.
                items:
                  description: Provider is one model at one endpoint.
                  properties:
                    api:
                      default: ChatCompletions
                      description: 'api is the protocol to speak: OpenAI''s ChatCompletions
                        or Responses, or Anthropic''s Messages.'
                      enum:
                      - ChatCompletions
                      - Responses
                      - Messages
                      type: string
                    apiKeySecretRef:
                      description: |-
                        apiKeySecretRef is where the key is. Only the runner reads it, at each call, so a rotated key
                        needs no restart. Leave it out for a server that takes no key.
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
                    baseURL:
                      description: |-
                        baseURL is where the API is served, such as http://vllm.models.svc:8000/v1. A trailing slash, the
                        whole path of the call and a query are all accepted. The default is the model proxy where that
                        applies, and otherwise OpenAI's URL, or Anthropic's for Messages.
                      maxLength: 2048
                      type: string
                      x-kubernetes-validations:
                      - message: must be an http:// or https:// URL with no user name,
                          password, spaces or fragment
                        rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') &&
                          isURL(self)
                    caConfigMapRef:
                      description: caConfigMapRef holds PEM certificates to trust
                        besides the system's.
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
                    contextWindow:
                      description: |-
                        contextWindow is how many tokens the model takes, its reply included. The thresholds of spec.context
                        follow it. Unset, they assume 128000.
                      format: int32
                      maximum: 100000000
                      minimum: 1
                      type: integer
                    headers:
                      description: headers are added to every request.
                      items:
                        description: Header is an HTTP header for a provider.
                        properties:
                          name:
                            description: name is the header's name.
                            maxLength: 128
                            minLength: 1
                            pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                            type: string
                            x-kubernetes-validations:
                            - message: this header belongs to the HTTP transport and
                                cannot be set
                              rule: '!(self.lowerAscii() in [''host'', ''content-length'',
                                ''transfer-encoding'', ''connection'', ''accept-encoding''])'
                          secretRef:
                            description: secretRef holds the header's value, which
                              is then protected like an API key.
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
                          value:
                            description: value is the header's value, when it is no
                              secret.
                            maxLength: 8192
                            minLength: 1
                            pattern: ^[^\x00-\x1f\x7f]+$
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of value and secretRef
                          rule: has(self.value) != has(self.secretRef)
                      maxItems: 32
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    httpProxy:
                      description: httpProxy is a forward proxy to reach the provider
                        through.
                      properties:
                        credentialsSecretRef:
                          description: credentialsSecretRef holds USER:PASSWORD, for
                            a proxy that asks for them.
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
                          description: url is the proxy's address, such as http://proxy.corp.example:3128.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must be an http:// or https:// URL with no user
                              name, password, spaces or fragment
                            rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                              && isURL(self)
                      required:
                      - url
                      type: object
                    maxAttempts:
                      default: 3
                      description: maxAttempts is how often one call is tried on this
                        provider, where the error is worth a retry.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                    maxOutputTokens:
                      description: |-
                        maxOutputTokens bounds one reply. Unset, the provider decides; Messages, which demands a bound, is
                        sent 64000, or less where the model or the server refuses that.
                      format: int32
                      maximum: 10000000
                      minimum: 1
                      type: integer
                    model:
                      description: |-
                        model is the name that the provider knows the model by. litellm_proxy/X is the model X behind
                        spec.modelProxy.
                      maxLength: 256
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: the name of a model must follow litellm_proxy/
                        rule: self != 'litellm_proxy/'
                    name:
                      description: name identifies the provider in a session's spec
                        and status.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    price:
                      description: price turns this provider's tokens into a cost.
                      properties:
                        cacheWritePerMillion:
                          description: |-
                            cacheWritePerMillion is the price of input tokens written to the provider's cache. The default is
                            inputPerMillion.
                          maxLength: 22
                          pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                          type: string
                        cachedInputPerMillion:
                          description: |-
                            cachedInputPerMillion is the price of input tokens read from the provider's cache. The default is
                            inputPerMillion.
                          maxLength: 22
                          pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                          type: string
                        inputPerMillion:
                          description: inputPerMillion is the price of input tokens.
                          maxLength: 22
                          pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                          type: string
                        outputPerMillion:
                          description: outputPerMillion is the price of output tokens,
                            reasoning included.
                          maxLength: 22
                          pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                          type: string
                      required:
                      - inputPerMillion
                      - outputPerMillion
                      type: object
                    reasoningEffort:
                      description: reasoningEffort is sent as it is written, such
                        as low, medium or high, and only when it is set.
                      maxLength: 32
                      pattern: ^[A-Za-z]+$
                      type: string
                    staleTimeout:
                      default: 180s
                      description: |-
                        staleTimeout is how long a call may make no progress before it is aborted and counted toward the
                        breaker. A model that has signalled that it is reasoning may stay silent for 20 minutes, if that is
                        longer.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 100ms to 24h, in the units
                          ms, s, m and h (a day is 24h)
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                          && duration(self) >= duration('100ms') && duration(self)
                          <= duration('24h')
                    stream:
                      default: true
                      description: |-
                        stream asks for the reply as it is written. Without it, the whole reply must arrive within
                        staleTimeout.
                      type: boolean
                    temperature:
                      description: temperature is sent only when it is set.
                      maximum: 2
                      minimum: 0
                      type: number
                  required:
                  - model
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set caSecretRef or caConfigMapRef, not both
                    rule: '!(has(self.caSecretRef) && has(self.caConfigMapRef))'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              sessionDefaults:
                description: |-
                  sessionDefaults fills in what the creator of a session leaves out. The plugin, the gateway and the Go client
                  apply it, for a caller who may get this Agent. It does not apply to a manifest, or to sessions that exist.
                properties:
                  idleTimeout:
                    description: idleTimeout is how long the session keeps its pod
                      with nothing to do.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in the units
                        ms, s, m and h (a day is 24h)
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                  storage:
                    description: storage describes the session's volume.
                    properties:
                      hibernateAfter:
                        description: hibernateAfter is how long a session sleeps before
                          it moves to the manager's bucket.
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
                        description: |-
                          size is the volume's size. It may not exceed limits.session.storage. With a warm pool, it must be the
                          size of the pool's volumes.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size from 16Mi to 64Ti, such as 10Gi
                          rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                            && !quantity(string(self)).isLessThan(quantity('16Mi'))
                            && !quantity(string(self)).isGreaterThan(quantity('64Ti'))
                    type: object
                  ttlAfterIdle:
                    description: ttlAfterIdle deletes the session when it has had
                      nothing to do for this long.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 87600h, in the units
                        ms, s, m and h (a day is 24h)
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('87600h')
                type: object
              skills:
                description: skills are instructions that the model loads when it
                  needs them.
                items:
                  description: Skill is a folder with a SKILL.md.
                  properties:
                    configMapRef:
                      description: configMapRef holds SKILL.md, and the skill's other
                        files.
                      properties:
                        name:
                          description: name is the name of the ConfigMap.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    path:
                      description: path is the folder, relative to /workspace.
                      maxLength: 1024
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be relative to /workspace, and stay inside it
                        rule: '!self.matches(''^/|(^|/)[.][.](/|$)'')'
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of configMapRef and path
                    rule: has(self.configMapRef) != has(self.path)
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              tools:
                description: tools filters the agent's tools, makes individual tools
                  need approval, and adds MCP servers.
                properties:
                  allowed:
                    description: allowed, unless it is empty, lists the only tools
                      that are offered and run.
                    items:
                      description: ToolName is the name under which a tool is offered
                        to a model.
                      maxLength: 128
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_.]+$
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  alwaysAsk:
                    description: alwaysAsk lists tools whose every call waits for
                      a decision, where it would otherwise run.
                    items:
                      description: ToolName is the name under which a tool is offered
                        to a model.
                      maxLength: 128
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_.]+$
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  autoApprove:
                    description: |-
                      autoApprove lists commands that run without a decision where bash would wait for one. A command line runs unasked
                      only if every command in it matches, and the shell itself starts and writes nothing else. A pattern trusts the
                      flags that it lets through: "find *" allows find -delete.
                    items:
                      description: |-
                        CommandPattern is the words of a command, separated by spaces. In a word, * stands for any text. A last word that is
                        only * stands for any further words, or for none. The first word is the program's name, and has no *.
                      maxLength: 512
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be a program's name and its arguments, such
                          as 'git log *', with single spaces and no quotes, variables,
                          redirections or operators
                        rule: self.matches(r'^[-A-Za-z0-9_./+@:\[]+( [^\x00-\x20\x7f\x22\x27\x60\\$;&|<>()]+)*$')
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  disabled:
                    description: disabled lists tools that are neither offered nor
                      run, even if they are in allowed.
                    items:
                      description: ToolName is the name under which a tool is offered
                        to a model.
                      maxLength: 128
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_.]+$
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  mcpServers:
                    description: mcpServers offer more tools, which need the same
                      permissions as the shell.
                    items:
                      description: MCPServer is a server of tools that speaks the
                        Model Context Protocol.
                      properties:
                        caConfigMapRef:
                          description: caConfigMapRef holds PEM certificates to trust
                            besides the system's.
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
                        caSecretRef:
                          description: caSecretRef holds PEM certificates to trust
                            besides the system's.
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
                        command:
                          description: |-
                            command is a program and its arguments, which runs in the sandbox and speaks on its standard input
                            and output.
                          items:
                            maxLength: 8192
                            type: string
                          maxItems: 128
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        headers:
                          description: headers are added to every request. The sandbox
                            never sees them.
                          items:
                            description: Header is an HTTP header for a provider.
                            properties:
                              name:
                                description: name is the header's name.
                                maxLength: 128
                                minLength: 1
                                pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                                type: string
                                x-kubernetes-validations:
                                - message: this header belongs to the HTTP transport
                                    and cannot be set
                                  rule: '!(self.lowerAscii() in [''host'', ''content-length'',
                                    ''transfer-encoding'', ''connection'', ''accept-encoding''])'
                              secretRef:
                                description: secretRef holds the header's value, which
                                  is then protected like an API key.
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
                              value:
                                description: value is the header's value, when it
                                  is no secret.
                                maxLength: 8192
                                minLength: 1
                                pattern: ^[^\x00-\x1f\x7f]+$
                                type: string
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of value and secretRef
                              rule: has(self.value) != has(self.secretRef)
                          maxItems: 32
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        httpProxy:
                          description: httpProxy is a forward proxy to reach the url
                            through.
                          properties:
                            credentialsSecretRef:
                              description: credentialsSecretRef holds USER:PASSWORD,
                                for a proxy that asks for them.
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
                              description: url is the proxy's address, such as http://proxy.corp.example:3128.
                              maxLength: 2048
                              type: string
                              x-kubernetes-validations:
                              - message: must be an http:// or https:// URL with no
                                  user name, password, spaces or fragment
                                rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                                  && isURL(self)
                          required:
                          - url
                          type: object
                        name:
                          description: 'name keeps the server''s tools apart: the
                            model sees each as mcp__NAME__TOOL.'
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_]*[A-Za-z0-9])?$
                          type: string
                        timeout:
                          default: 10m
                          description: timeout is how long one call may take.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1s to 6h, in the units
                              ms, s, m and h
                            rule: self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                              && duration(self) >= duration('1s') && duration(self)
                              <= duration('6h')
                        tools:
                          description: tools, unless it is empty, lists the only tools
                            to offer, by the server's own names.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: set
                        url:
                          description: url is a streamable HTTP endpoint, which the
                            runner calls.
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: must be an http:// or https:// URL with no user
                              name, password, spaces or fragment
                            rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                              && isURL(self)
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of url and command
                        rule: has(self.url) != has(self.command)
                      - message: headers and a CA go with url, not with command
                        rule: has(self.url) || !(has(self.headers) || has(self.caSecretRef)
                          || has(self.caConfigMapRef))
                      - message: httpProxy goes with url; a command takes its proxy
                          from workspace.network
                        rule: has(self.url) || !has(self.httpProxy)
                      - message: set caSecretRef or caConfigMapRef, not both
                        rule: '!(has(self.caSecretRef) && has(self.caConfigMapRef))'
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              warmPool:
                description: warmPool keeps pods ready, so that a new session need
                  not wait for one.
                properties:
                  size:
                    description: size is how many pods wait, each with an unused volume.
                      0 keeps none.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                  storage:
                    description: storage describes the volumes. A session uses the
                      pool only if it asks for the same size and class.
                    properties:
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: size is each volume's size. The default is 1Gi,
                          as a session's is.
                        maxLength: 24
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size from 16Mi to 64Ti, such as 10Gi
                          rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                            && !quantity(string(self)).isLessThan(quantity('16Mi'))
                            && !quantity(string(self)).isGreaterThan(quantity('64Ti'))
                      storageClassName:
                        description: storageClassName is each claim's class. Unset,
                          it is the cluster's default.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    type: object
                type: object
              workspace:
                description: |-
                  workspace gives the agent a sandbox with /workspace, and the file and shell tools. Without it the
                  agent has neither. {} takes the defaults.
                properties:
                  discoverPlugins:
                    description: |-
                      discoverPlugins also loads plugins from the workspace: plugins/*/plugin.json, .codex-plugin/plugin.json
                      and .claw-plugin/plugin.json. They cannot extend what the Agent allows.
                    type: boolean
                  env:
                    description: env is added to the environment of every command.
                      The model can read all of it.
                    items:
                      description: EnvVar is an environment variable of the sandbox.
                      properties:
                        name:
                          description: name is the variable's name.
                          maxLength: 128
                          minLength: 1
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                          x-kubernetes-validations:
                          - message: HOME is set by Parley, to a folder of the agent's
                              own on the session's volume
                            rule: self != 'HOME'
                        value:
                          description: value is the variable's value.
                          maxLength: 32768
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  git:
                    description: git is the repository that is checked out into each
                      session's workspace.
                    properties:
                      app:
                        description: app is a GitHub App, in place of tokenSecretRef.
                          The runner mints its tokens, and the sandbox sees neither
                          them nor the key.
                        properties:
                          id:
                            description: id is the App's id.
                            format: int64
                            maximum: 9007199254740991
                            minimum: 1
                            type: integer
                          privateKeySecretRef:
                            description: privateKeySecretRef holds the App's private
                              key, as PEM.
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
                      caConfigMapRef:
                        description: caConfigMapRef holds PEM certificates to trust
                          besides the system's.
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
                      depth:
                        description: depth is how many commits to fetch. Unset, it
                          is the whole history.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      forge:
                        description: forge gives the agent the tool post_comment and,
                          with push, open_pull_request. The runner makes their calls.
                        properties:
                          apiURL:
                            description: apiURL is the root of the server's API, which
                              is sent the token. Unset, it follows from the repository's
                              url.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: must be an http:// or https:// URL with no
                                user name, password, spaces or fragment
                              rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                                && isURL(self)
                          type:
                            description: type is the kind of server.
                            enum:
                            - GitHub
                            - Gitea
                            type: string
                        required:
                        - type
                        type: object
                      httpProxy:
                        description: httpProxy is a forward proxy to reach the repository
                          through.
                        properties:
                          credentialsSecretRef:
                            description: credentialsSecretRef holds USER:PASSWORD,
                              for a proxy that asks for them.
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
                            description: url is the proxy's address, such as http://proxy.corp.example:3128.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: must be an http:// or https:// URL with no
                                user name, password, spaces or fragment
                              rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                                && isURL(self)
                        required:
                        - url
                        type: object
                      push:
                        description: |-
                          push lets the agent push. Without pushBranches, it may create and overwrite any branch but the default one,
                          and may push no tag and delete nothing.
                        type: boolean
                      pushBranches:
                        description: |-
                          pushBranches lists all that may be pushed: branches such as "main" or "parley/*", tags such as "refs/tags/v*", and
                          deletions such as "delete:parley/*". An entry may have one "*", which stands for any text, slashes included.
                          No wildcard matches the default branch.
                        items:
                          maxLength: 255
                          minLength: 1
                          pattern: ^(delete:)?[^\x00-\x20\x7f~^:?*\[\\]*[^\x00-\x20\x7f~^:?\[\\][^\x00-\x20\x7f~^:?*\[\\]*$
                          type: string
                          x-kubernetes-validations:
                          - message: only refs/heads/ and refs/tags/ can be pushed
                            rule: '!self.matches(''^(delete:)?refs/'') || self.matches(''^(delete:)?refs/(heads|tags)/.'')'
                          - message: end the entry with /* to match the names below
                              it
                            rule: '!self.endsWith(''/'')'
                        maxItems: 64
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      tokenSecretRef:
                        description: tokenSecretRef holds a token or a password. The
                          runner adds it, and the sandbox never sees it.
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
                        description: url is the repository's http or https address.
                          The sandbox reaches it through the runner.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http:// or https:// URL with no user
                            name, password, spaces or fragment
                          rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                            && isURL(self)
                      username:
                        description: username goes with the token. The default suits
                          the tokens of GitHub and GitLab.
                        maxLength: 256
                        minLength: 1
                        pattern: ^[^:\x00-\x1f\x7f]+$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: set caSecretRef or caConfigMapRef, not both
                      rule: '!(has(self.caSecretRef) && has(self.caConfigMapRef))'
                    - message: username goes with tokenSecretRef
                      rule: has(self.tokenSecretRef) || !has(self.username)
                    - message: 'pushBranches needs push: true'
                      rule: '!has(self.pushBranches) || has(self.push) && self.push'
                    - message: set tokenSecretRef or app, not both
                      rule: '!(has(self.tokenSecretRef) && has(self.app))'
                    - message: forge needs tokenSecretRef or app
                      rule: '!has(self.forge) || has(self.tokenSecretRef) || has(self.app)'
                    - message: app needs forge with the type GitHub
                      rule: '!has(self.app) || has(self.forge) && self.forge.type
                        == ''GitHub'''
                  image:
                    description: |-
                      image is the sandbox's image: any Linux image that has sh. It runs as user 1000. The default is
                      the runner's image, which is Debian with bash and git, and has no harness's CLI.
                    maxLength: 512
                    minLength: 1
                    pattern: ^\S+$
                    type: string
                  network:
                    description: network says what the sandbox may reach. By default
                      that is public addresses, and nothing in the cluster.
                    properties:
                      allow:
                        description: |-
                          allow lists hosts that the sandbox may reach, even if their addresses are private. An entry is a name or an IP address,
                          with an optional port. Without a port it allows 80 and 443. *.example.com matches every name under example.com, but not
                          example.com itself. Link-local and metadata addresses are refused even if they are listed. The mode Pod allows every host,
                          and keeps the list for a return to another mode.
                        items:
                          description: HostPattern is a name, *. and a name, or an
                            IP address, with an optional port. An IPv6 address is
                            in brackets.
                          maxLength: 260
                          type: string
                          x-kubernetes-validations:
                          - message: must be a host with an optional port and no scheme
                              or path, such as pypi.org, *.pypi.org, db.staging.svc:5432
                              or [fd00::1]:8080
                            rule: self.matches('^(([*][.])?[-A-Za-z0-9_]+([.][-A-Za-z0-9_]+)*[.]?|[[][0-9A-Fa-f:.]+[]])(:[1-9][0-9]{0,4})?$')
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: set
                      credentials:
                        description: |-
                          credentials are added to the sandbox's requests by the runner, so that the sandbox never has their values. Each also
                          allows its host. If several for one header match a request, the first is used.
                        items:
                          description: NetworkCredential is a header that the runner
                            adds to the sandbox's requests to one host. A git push
                            never gets it.
                          properties:
                            caConfigMapRef:
                              description: caConfigMapRef holds PEM certificates to
                                trust for this host besides the system's.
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
                            caSecretRef:
                              description: caSecretRef holds PEM certificates to trust
                                for this host besides the system's.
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
                            header:
                              description: header is the header's name. The default
                                is Authorization. It replaces a header of that name
                                in the request.
                              maxLength: 128
                              minLength: 1
                              pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                              type: string
                              x-kubernetes-validations:
                              - message: this header belongs to the HTTP transport
                                  and cannot be set
                                rule: '!(self.lowerAscii() in [''host'', ''content-length'',
                                  ''transfer-encoding'', ''connection'', ''accept-encoding'',
                                  ''upgrade'', ''proxy-authorization''])'
                            host:
                              description: host is a name or an IP address, with an
                                optional port and no wildcard. Without a port it stands
                                for 443 and 80.
                              maxLength: 260
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must be one host with an optional port and
                                  no scheme, wildcard or path, such as npm.corp.example
                                  or git.corp.example:8443
                                rule: self.matches('^([-A-Za-z0-9_]+([.][-A-Za-z0-9_]+)*[.]?|[[][0-9A-Fa-f:.]+[]])(:[1-9][0-9]{0,4})?$')
                            methods:
                              description: methods are those of the requests that
                                get the header. The default is all that can be listed.
                                A git fetch needs GET and POST.
                              items:
                                enum:
                                - GET
                                - HEAD
                                - POST
                                - PUT
                                - PATCH
                                - DELETE
                                - OPTIONS
                                type: string
                              maxItems: 7
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: set
                            pathPrefix:
                              description: 'pathPrefix keeps the header to one path
                                and those below it. It matches whole segments: /team
                                does not match /team-b.'
                              maxLength: 1024
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: must be a path that starts with a slash,
                                  such as /team/, with no escapes, query, double slash
                                  or dot segment
                                rule: self.matches('^/[-A-Za-z0-9_.~@+=:,/]*$') &&
                                  !self.matches('//|/[.][.]?(/|$)')
                            plainHTTP:
                              description: plainHTTP also adds the header to requests
                                without TLS, where the network can read it.
                              type: boolean
                            secretRef:
                              description: secretRef holds the header's whole value,
                                such as "Bearer TOKEN". It is read at each request,
                                so it can be rotated.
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
                            serviceAccountToken:
                              description: |-
                                serviceAccountToken sends the token of pod.serviceAccountName to the API server, and gives the sandbox a KUBECONFIG.
                                The host must be kubernetes.default.svc.
                              type: boolean
                          required:
                          - host
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of secretRef and serviceAccountToken
                            rule: has(self.secretRef) != self.?serviceAccountToken.orValue(false)
                          - message: 'serviceAccountToken goes only to the API server:
                              set host to kubernetes.default.svc'
                            rule: '!self.?serviceAccountToken.orValue(false) || self.host
                              == ''kubernetes.default.svc'''
                          - message: header, plainHTTP and a CA go with secretRef,
                              not with serviceAccountToken
                            rule: '!self.?serviceAccountToken.orValue(false) || !(has(self.header)
                              || self.?plainHTTP.orValue(false) || has(self.caSecretRef)
                              || has(self.caConfigMapRef))'
                          - message: set caSecretRef or caConfigMapRef, not both
                            rule: '!(has(self.caSecretRef) && has(self.caConfigMapRef))'
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      httpProxy:
                        description: |-
                          httpProxy is a forward proxy that the runner passes the sandbox's connections to. Without it, the runner follows
                          HTTPS_PROXY and HTTP_PROXY in workspace.env. Hosts that NO_PROXY in workspace.env names are reached directly.
                        properties:
                          credentialsSecretRef:
                            description: credentialsSecretRef holds USER:PASSWORD,
                              for a proxy that asks for them.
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
                            description: url is the proxy's address, such as http://proxy.corp.example:3128.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: must be an http:// or https:// URL with no
                                user name, password, spaces or fragment
                              rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$')
                                && isURL(self)
                        required:
                        - url
                        type: object
                      mode:
                        description: |-
                          mode is Internet, the default, to allow public addresses and the hosts in allow. Allowlist allows only those hosts.
                          In both, the sandbox can connect only through a proxy in the runner, and has no UDP. Pod gives it all of the pod's
                          network.
                        enum:
                        - Internet
                        - Allowlist
                        - Pod
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: 'in the mode Pod, commands use the runner''s proxy
                        only if there are credentials: remove httpProxy, and set HTTPS_PROXY
                        in workspace.env'
                      rule: self.?mode.orValue('Internet') != 'Pod' || !has(self.httpProxy)
                        || size(self.?credentials.orValue([])) > 0
                  resources:
                    description: |-
                      resources are the sandbox's. By default it requests 10m of CPU and 64Mi, and may use 2Gi. With
                      ClaudeCode or Codex it requests 256Mi, and with OpenCode 768Mi.
                    properties:
                      limits:
                        description: limits is the most that the container may use.
                        properties:
                          cpu:
                            anyOf:
                            - type: integer
                            - type: string
                            description: cpu is in cores, such as 500m or 2.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          ephemeral-storage:
                            anyOf:
                            - type: integer
                            - type: string
                            description: ephemeral-storage is space on the node's
                              own disk, in bytes.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: memory is in bytes, such as 512Mi.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                        type: object
                      requests:
                        description: requests is what the scheduler sets aside.
                        properties:
                          cpu:
                            anyOf:
                            - type: integer
                            - type: string
                            description: cpu is in cores, such as 500m or 2.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          ephemeral-storage:
                            anyOf:
                            - type: integer
                            - type: string
                            description: ephemeral-storage is space on the node's
                              own disk, in bytes.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                          memory:
                            anyOf:
                            - type: integer
                            - type: string
                            description: memory is in bytes, such as 512Mi.
                            maxLength: 24
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a quantity such as 500m, 2 or 1Gi
                              rule: string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')
                        type: object
                    type: object
                  setup:
                    description: |-
                      setup lists shell commands that prepare the workspace, such as "npm ci". They run in order, after the checkout and
                      before the agent's first turn in a session, with the agent's environment and network rules. Each has 30 minutes, and
                      the processes that it leaves are stopped. One that fails stalls the session. A command that fails or is interrupted
                      runs again, so it must be safe to repeat.
                    items:
                      maxLength: 8192
                      minLength: 1
                      pattern: \S
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            required:
            - providers
            type: object
            x-kubernetes-validations:
            - fieldPath: .modelProxy
              message: 'a model named litellm_proxy/... needs a URL: set spec.modelProxy.baseURL
                or the provider''s own baseURL'
              rule: has(self.modelProxy) || self.providers.all(p, has(p.baseURL) ||
                !p.model.startsWith('litellm_proxy/')) && (!has(self.auxiliaryProvider)
                || has(self.auxiliaryProvider.baseURL) || !self.auxiliaryProvider.model.startsWith('litellm_proxy/'))
            - fieldPath: .providers
              message: limits.session.cost needs a price on every provider
              rule: '!self.?limits.?session.?cost.hasValue() || self.providers.all(p,
                has(p.price))'
            - fieldPath: .auxiliaryProvider
              message: limits.session.cost needs a price on the auxiliary provider
                too
              rule: '!self.?limits.?session.?cost.hasValue() || !has(self.auxiliaryProvider)
                || has(self.auxiliaryProvider.price)'
            - fieldPath: .workspace
              message: an MCP server with a command runs in the sandbox, so it needs
                spec.workspace
              rule: has(self.workspace) || !has(self.tools) || !has(self.tools.mcpServers)
                || self.tools.mcpServers.all(s, !has(s.command))
            - fieldPath: .workspace
              message: a skill with a path needs spec.workspace
              rule: has(self.workspace) || !has(self.skills) || self.skills.all(s,
                !has(s.path))
            - fieldPath: .workspace
              messageExpression: '''harness '' + self.harness.type + '' runs in the
                sandbox, so it needs spec.workspace: set workspace.image to an image
                that has its CLI'''
              rule: self.harness.type == 'Native' || has(self.workspace)
            - fieldPath: .providers
              message: 'harness ClaudeCode speaks only the Messages API: give it a
                provider with api: Messages'
              rule: self.harness.type != 'ClaudeCode' || self.providers.exists(p,
                p.api == 'Messages')
            - fieldPath: .providers
              message: 'harness ClaudeCode only streams: remove stream: false from
                the providers with api: Messages'
              rule: self.harness.type != 'ClaudeCode' || self.providers.all(p, p.api
                != 'Messages' || p.stream)
            - fieldPath: .providers
              message: 'harness Codex speaks only the Responses API: give it a provider
                with api: Responses'
              rule: self.harness.type != 'Codex' || self.providers.exists(p, p.api
                == 'Responses')
            - fieldPath: .providers
              message: 'harness Codex only streams: remove stream: false from the
                providers with api: Responses'
              rule: self.harness.type != 'Codex' || self.providers.all(p, p.api !=
                'Responses' || p.stream)
            - fieldPath: .providers
              message: 'harness OpenCode speaks only the ChatCompletions API: give
                it a provider with api: ChatCompletions'
              rule: self.harness.type != 'OpenCode' || self.providers.exists(p, p.api
                == 'ChatCompletions')
            - fieldPath: .providers
              message: 'harness OpenCode only streams: remove stream: false from the
                providers with api: ChatCompletions'
              rule: self.harness.type != 'OpenCode' || self.providers.all(p, p.api
                != 'ChatCompletions' || p.stream)
            - fieldPath: .plugins
              messageExpression: '''harness '' + self.harness.type + '' has no plugin
                aliases or tool hooks: remove toolAliases and toolHooks from the plugins,
                or use the harness Native'''
              rule: self.harness.type == 'Native' || !has(self.plugins) || self.plugins.all(p,
                size(p.?manifest.?toolAliases.orValue([])) + size(p.?manifest.?toolHooks.orValue({}))
                == 0)
            - fieldPath: .workspace.discoverPlugins
              messageExpression: '''harness '' + self.harness.type + '' cannot discover
                plugins: remove workspace.discoverPlugins, or use the harness Native'''
              rule: self.harness.type == 'Native' || !self.?workspace.?discoverPlugins.orValue(false)
            - fieldPath: .delegation
              messageExpression: '''harness '' + self.harness.type + '' has subagents
                of its own, and no delegation: remove spec.delegation, or use the
                harness Native'''
              rule: self.harness.type == 'Native' || !has(self.delegation)
            - fieldPath: .sessionDefaults.storage.size
              message: 'sessionDefaults.storage.size may not exceed limits.session.storage:
                lower the size, or raise the limit'
              rule: '!self.?sessionDefaults.?storage.?size.hasValue() || !self.?limits.?session.?storage.hasValue()
                || !quantity(string(self.sessionDefaults.storage.size)).isGreaterThan(quantity(string(self.limits.session.storage)))'
            - fieldPath: .sessionDefaults.storage.size
              message: 'a session takes a warm pod only if it asks for the pool''s
                size: set warmPool.storage.size, which is 1Gi by default, to sessionDefaults.storage.size'
              rule: '!self.?sessionDefaults.?storage.?size.hasValue() || self.?warmPool.?size.orValue(0)
                == 0 || quantity(string(self.sessionDefaults.storage.size)).compareTo(self.warmPool.?storage.?size.hasValue()
                ? quantity(string(self.warmPool.storage.size)) : quantity(''1Gi''))
                == 0'
            - fieldPath: .pod.serviceAccountName
              message: 'a credential with serviceAccountToken needs pod.serviceAccountName:
                name the account whose rights the sandbox gets'
              rule: self.?pod.?serviceAccountName.hasValue() || !self.?workspace.?network.?credentials.hasValue()
                || self.workspace.network.credentials.all(c, !c.?serviceAccountToken.orValue(false))
          status:
            description: status shows whether the agent is ready, and its warm pool.
            properties:
              conditions:
                description: |-
                  conditions has Ready. It is false for a fault that the manager sees in the spec, or that a pod has found,
                  such as a missing key or image. Sessions try to run whatever it says.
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
              observedGeneration:
                description: observedGeneration is the generation that the rest describes.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              warmPool:
                description: warmPool is the state of the warm pool, if the Agent
                  has one.
                properties:
                  message:
                    description: message says why the other pods are not ready.
                    maxLength: 2048
                    type: string
                  ready:
                    description: ready is how many pods a new session could take now.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                required:
                - ready
                type: object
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
