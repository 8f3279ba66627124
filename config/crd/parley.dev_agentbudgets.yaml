---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agentbudgets.parley.dev
spec:
  group: parley.dev
  names:
    categories:
    - parley
    kind: AgentBudget
    listKind: AgentBudgetList
    plural: agentbudgets
    shortNames:
    - abudget
    singular: agentbudget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.period
      name: Period
      type: string
    - jsonPath: .spec.per
      name: Per
      type: string
    - jsonPath: .status.spent.cost
      name: Spent
      type: string
    - jsonPath: .status.left.cost
      name: Left
      type: string
    - jsonPath: .status.spent.tokens
      name: Tokens-Spent
      type: integer
    - jsonPath: .status.left.tokens
      name: Tokens-Left
      type: integer
    - jsonPath: .status.resetsAt
      name: Resets
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AgentBudget caps what the sessions of its namespace may spend
          in a day, a week or a month.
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
            description: spec is the cap, and whom it applies to.
            properties:
              agents:
                description: agents limits the budget to what is spent with these
                  Agents. Empty is all of them.
                items:
                  description: AgentName is the name of an Agent.
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              cost:
                description: |-
                  cost is the cap in the currency of the providers' prices. A provider with no price is not called
                  under it. "0" allows no model call.
                maxLength: 22
                pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                type: string
              per:
                default: Namespace
                description: |-
                  per is Namespace for one cap that all share, User for a cap for each author of turns, or Agent for a
                  cap for each Agent. Turns with no known author count together, as one user.
                enum:
                - Namespace
                - User
                - Agent
                type: string
              period:
                default: Month
                description: period is Day, Week or Month. A week begins on Monday,
                  and a month on its first day.
                enum:
                - Day
                - Week
                - Month
                type: string
              timeZone:
                default: UTC
                description: 'timeZone is where a period begins at midnight: a name
                  of the IANA database, such as Europe/Berlin.'
                maxLength: 64
                minLength: 1
                type: string
              tokens:
                description: tokens is the cap on input and output tokens together.
                  0 sets none.
                format: int64
                maximum: 1000000000000000
                minimum: 0
                type: integer
            type: object
            x-kubernetes-validations:
            - message: set cost, tokens or both
              rule: has(self.cost) || has(self.tokens) && self.tokens > 0
          status:
            description: status is what has been spent in the present period.
            properties:
              accounts:
                description: |-
                  accounts lists, for a budget per User or per Agent, the 100 that have used most of their cap, in that order.
                  The others are held to the cap all the same.
                items:
                  description: BudgetAccount is what one user or one Agent has spent.
                  properties:
                    left:
                      description: left is the cap less spent, and never below zero.
                        It has only what the spec caps.
                      properties:
                        cost:
                          description: cost is an exact decimal, in the currency of
                            the providers' prices.
                          maxLength: 64
                          pattern: ^[0-9]+(\.[0-9]+)?$
                          type: string
                        tokens:
                          description: tokens counts input and output together.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                      type: object
                    name:
                      description: name is the user's or the Agent's. It is empty
                        for the turns with no known author.
                      maxLength: 512
                      type: string
                    spent:
                      description: spent is what the period has used.
                      properties:
                        cost:
                          description: cost is an exact decimal, in the currency of
                            the providers' prices.
                          maxLength: 64
                          pattern: ^[0-9]+(\.[0-9]+)?$
                          type: string
                        tokens:
                          description: tokens counts input and output together.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                      type: object
                  required:
                  - left
                  - spent
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions has Ready, which is false if the spec cannot
                  be used. A budget that is spent is still Ready.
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
              grants:
                description: |-
                  grants are the shares of the budget that sessions may spend without asking again, or have spent and the
                  ledger does not have yet.
                items:
                  description: BudgetGrant is a share of a budget that one session's
                    runner was given.
                  properties:
                    agent:
                      description: agent is the Agent's name.
                      maxLength: 63
                      type: string
                    ceiling:
                      description: ceiling is the value of the session's status.usage
                        from which its runner starts no model call.
                      properties:
                        cost:
                          description: cost is an exact decimal, in the currency of
                            the providers' prices.
                          maxLength: 64
                          pattern: ^[0-9]+(\.[0-9]+)?$
                          type: string
                        tokens:
                          description: tokens counts input and output together.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                      type: object
                    grantedAt:
                      description: grantedAt is when the grant was made. It ends with
                        the period that this time is in.
                      format: date-time
                      type: string
                    request:
                      description: request identifies the runner's request. It is
                        empty once the runner has given back what it did not spend.
                      maxLength: 63
                      type: string
                    sessionUID:
                      description: sessionUID is the session's UID. It is empty once
                        the session is gone and the grant can never be settled.
                      maxLength: 63
                      type: string
                    unsettled:
                      description: unsettled is the part of the grant that the ledger
                        does not have. It counts as spent if the session is lost.
                      properties:
                        cost:
                          description: cost is an exact decimal, in the currency of
                            the providers' prices.
                          maxLength: 64
                          pattern: ^[0-9]+(\.[0-9]+)?$
                          type: string
                        tokens:
                          description: tokens counts input and output together.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                      type: object
                    user:
                      description: user is the author of the turn. It is empty for
                        turns with no known author.
                      maxLength: 512
                      type: string
                  required:
                  - grantedAt
                  - unsettled
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              left:
                description: left is the cap less spent, and never below zero. It
                  has only what the spec caps.
                properties:
                  cost:
                    description: cost is an exact decimal, in the currency of the
                      providers' prices.
                    maxLength: 64
                    pattern: ^[0-9]+(\.[0-9]+)?$
                    type: string
                  tokens:
                    description: tokens counts input and output together.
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
              resetsAt:
                description: resetsAt is when the next period begins.
                format: date-time
                type: string
              spent:
                description: spent is what the period has used. For a budget per User
                  or per Agent, it is that of the first of accounts.
                properties:
                  cost:
                    description: cost is an exact decimal, in the currency of the
                      providers' prices.
                    maxLength: 64
                    pattern: ^[0-9]+(\.[0-9]+)?$
                    type: string
                  tokens:
                    description: tokens counts input and output together.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
