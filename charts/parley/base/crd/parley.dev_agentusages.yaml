---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agentusages.parley.dev
spec:
  group: parley.dev
  names:
    kind: AgentUsage
    listKind: AgentUsageList
    plural: agentusages
    shortNames:
    - ausage
    singular: agentusage
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .day
      name: Day
      type: string
    - jsonPath: .user
      name: User
      type: string
    - jsonPath: .agent
      name: Agent
      type: string
    - jsonPath: .model
      name: Model
      type: string
    - jsonPath: .usage.modelCalls
      name: Calls
      type: integer
    - jsonPath: .usage.totalTokens
      name: Tokens
      type: integer
    - jsonPath: .usage.cost
      name: Cost
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AgentUsage is one record of the ledger: what one user spent with one Agent and one model on one day.
          Only the manager writes it. It outlives the sessions that it counts.
        properties:
          agent:
            description: agent is the Agent's name.
            maxLength: 63
            type: string
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          day:
            description: day is the date in UTC, such as 2026-01-31.
            maxLength: 10
            pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}$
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
          model:
            description: model is the model that was called.
            maxLength: 256
            type: string
          quarters:
            description: |-
              quarters divides the total among the quarters of an hour in which anything was spent, so that a
              budget's period can begin at midnight in any time zone.
            items:
              description: UsageQuarter is what was spent in a quarter of an hour.
              properties:
                cost:
                  description: cost is an exact decimal, in the currency of the providers'
                    prices.
                  maxLength: 64
                  pattern: ^[0-9]+(\.[0-9]+)?$
                  type: string
                index:
                  description: index counts quarters of an hour from the start of
                    the day.
                  format: int32
                  maximum: 95
                  minimum: 0
                  type: integer
                tokens:
                  description: tokens counts input and output together.
                  format: int64
                  maximum: 9007199254740991
                  minimum: 0
                  type: integer
              required:
              - index
              type: object
            maxItems: 96
            type: array
            x-kubernetes-list-type: atomic
          sources:
            description: |-
              sources is the manager's record of how much of each session's status.recentUsage the total includes.
              It changes with the total, so that nothing is counted twice.
            items:
              description: UsageSource is how much of one entry of a session's status.recentUsage
                a record includes.
              properties:
                id:
                  description: id is the entry's id.
                  format: int64
                  maximum: 9007199254740991
                  minimum: 0
                  type: integer
                sessionUID:
                  description: sessionUID is the session's UID.
                  maxLength: 63
                  type: string
                usage:
                  description: usage is the part of the entry that is included.
                  properties:
                    cachedInputTokens:
                      description: cachedInputTokens is the part of inputTokens that
                        was read from a provider's cache.
                      format: int64
                      maximum: 9007199254740991
                      minimum: 0
                      type: integer
                    cost:
                      description: cost is the exact decimal cost of the calls to
                        providers that have a price.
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
              required:
              - id
              - sessionUID
              - usage
              type: object
            maxItems: 2048
            type: array
            x-kubernetes-list-type: atomic
          usage:
            description: usage is the day's total. It counts model calls, and no tool
              calls.
            properties:
              cachedInputTokens:
                description: cachedInputTokens is the part of inputTokens that was
                  read from a provider's cache.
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
                description: modelCalls counts the calls that a model answered, wholly
                  or in part.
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
            description: user is the author of the turn. It is empty for turns with
              no known author.
            maxLength: 512
            type: string
        required:
        - day
        - usage
        type: object
    served: true
    storage: true
    subresources: {}
