---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agenttriggerruns.parley.dev
spec:
  group: parley.dev
  names:
    kind: AgentTriggerRun
    listKind: AgentTriggerRunList
    plural: agenttriggerruns
    shortNames:
    - arun
    singular: agenttriggerrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.trigger.name
      name: Trigger
      type: string
    - jsonPath: .spec.event
      name: Event
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.session
      name: Session
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AgentTriggerRun is one event of an AgentTrigger, and what came of it. Its name derives from the event, which is why
          an event that is delivered again runs once. The trigger program writes it. A person creates one to run a trigger now.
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
            description: spec is the event.
            properties:
              event:
                description: event describes what set the run off. For a trigger with
                  an owner, it has none of the event's text.
                maxLength: 256
                type: string
              manual:
                description: manual asks for a run now. That takes the verb "run"
                  on the trigger.
                properties:
                  by:
                    description: by must be the user name of whoever creates the run.
                    maxLength: 512
                    minLength: 1
                    type: string
                  payload:
                    description: payload is the JSON body of an event, for a trigger
                      that has a webhook. Everyone who may read runs can read it.
                    maxLength: 262144
                    type: string
                required:
                - by
                type: object
              receivedAt:
                description: receivedAt orders the runs that wait.
                format: date-time
                type: string
              trigger:
                description: trigger is the AgentTrigger that the run belongs to.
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
              work:
                description: work is the prompt and the subject, encrypted with the
                  trigger program's key. It is removed when it is no longer needed.
                format: byte
                maxLength: 1048576
                type: string
            required:
            - trigger
            type: object
          status:
            description: status is how far the run has come. It is no subresource,
              so that one write can change both it and the spec.
            properties:
              agent:
                description: agent is the Agent that the session was given for this
                  run. The turn is rejected if someone switches it meanwhile.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              blockedAtSequence:
                description: blockedAtSequence is the session's journalSequence at
                  that time. A turn that goes on despite a stall is not given up.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              blockedSince:
                description: blockedSince is when the run's session stopped making
                  progress. The run fails if that lasts.
                format: date-time
                type: string
              comment:
                description: comment is the state of the report to the run's issue
                  or pull request.
                properties:
                  abandoned:
                    description: abandoned is true if there will be no further attempt.
                    type: boolean
                  attempts:
                    description: attempts counts the failures in a row.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  delivered:
                    description: delivered is the phase that was last reported.
                    enum:
                    - Waiting
                    - Starting
                    - Running
                    - Succeeded
                    - Failed
                    - Skipped
                    type: string
                  error:
                    description: error is why the last attempt failed.
                    maxLength: 1024
                    type: string
                  retryAt:
                    description: retryAt is the time of the next attempt.
                    format: date-time
                    type: string
                type: object
              finishedAt:
                description: finishedAt is when it ended.
                format: date-time
                type: string
              message:
                description: message explains the reason.
                maxLength: 1024
                type: string
              notify:
                description: notify is the state of the report to the trigger's spec.notify.
                properties:
                  abandoned:
                    description: abandoned is true if there will be no further attempt.
                    type: boolean
                  attempts:
                    description: attempts counts the failures in a row.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  delivered:
                    description: delivered is the phase that was last reported.
                    enum:
                    - Waiting
                    - Starting
                    - Running
                    - Succeeded
                    - Failed
                    - Skipped
                    type: string
                  error:
                    description: error is why the last attempt failed.
                    maxLength: 1024
                    type: string
                  retryAt:
                    description: retryAt is the time of the next attempt.
                    format: date-time
                    type: string
                type: object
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
                description: reason is why the run waits, failed or was skipped, as
                  one word.
                maxLength: 64
                type: string
              refused:
                description: refused is true for the record of an event that was not
                  accepted. It does not keep that event from running later.
                type: boolean
              replaced:
                description: replaced is true once a later run of the schedule has
                  asked for this one's turn to be cancelled.
                type: boolean
              scheduledAt:
                description: scheduledAt is the time of the schedule that the run
                  is for.
                format: date-time
                type: string
              session:
                description: session is the name of the AgentSession that has the
                  run's turn.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              sessionUID:
                description: sessionUID is stored before the turn is posted, so that
                  the turn is never sent to a later session of the same name.
                maxLength: 64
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
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.trigger.name
    served: true
    storage: true
    subresources: {}
