# The source of ../openapi.yaml, which "make generate" writes.
#
# A schema with x-go-type is derived from that Go type. Keywords beside it add what the type does not say.
#
# The tests check the gateway's traffic against the document, and treat a member that it does not list as a mistake.
# So an object that may have other members says so with additionalProperties, and none is composed with allOf.
openapi: 3.0.3
info:
  title: Parley gateway
  version: v1
  license: {name: Apache-2.0}
  description: >-
    Agents and their sessions, with the caller's rights in the cluster. A body may have 8 MiB, unless its route takes
    files, and no member that is not listed here. Later releases may add members and event types to answers.
    The schema of a text/event-stream is that of each event's data.
security: [{bearer: []}]

paths:
  /healthz:
    get:
      operationId: checkHealth
      summary: Say that the gateway is up. It takes any Host, and does not ask the cluster.
      security: []
      responses:
        "200": {description: It is up., content: {text/plain: {schema: {type: string}}}}
  /v1/openapi.json:
    get:
      operationId: getOpenAPI
      summary: Get this document
      security: []
      responses:
        "200": {description: The document., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /mcp:
    parameters: [$ref: "#/components/parameters/Namespace"]
    post:
      operationId: sendMCPMessage
      summary: Send one JSON-RPC message of the Model Context Protocol, whose tools are the Agents
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: "Any progress notifications, and then the response.", content: {text/event-stream: {schema: {type: object}}}}
        "202": {description: The message was a notification.}
        default:
          description: An Error of the gateway, or the protocol's own refusal as JSON-RPC or as text.
          content: {application/json: {schema: {type: object}}, text/plain: {schema: {type: string}}}
  /v1/me:
    parameters: [$ref: "#/components/parameters/Namespace"]
    get:
      operationId: getCaller
      summary: Say who the API server takes the caller for
      responses:
        "200": {description: The caller., content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/agents:
    parameters: [$ref: "#/components/parameters/Namespace"]
    get:
      operationId: listAgents
      summary: List the Agents
      responses:
        "200": {description: All of them., content: {application/json: {schema: {$ref: "#/components/schemas/AgentList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/agents/{id}:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getAgent
      summary: Get an Agent
      responses:
        "200": {description: The Agent., content: {application/json: {schema: {$ref: "#/components/schemas/Agent"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/usage:
    parameters: [$ref: "#/components/parameters/Namespace"]
    get:
      operationId: listUsage
      summary: List the ledger's records, one for each day, user, agent and model
      parameters:
      - {name: since, in: query, description: "The first day, in UTC. By default the list has 30 days, with today.", schema: {type: string, format: date}}
      responses:
        "200": {description: "The records, oldest day first.", content: {application/json: {schema: {$ref: "#/components/schemas/UsageList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/budgets:
    parameters: [$ref: "#/components/parameters/Namespace"]
    get:
      operationId: listBudgets
      summary: List the budgets, with what is spent and left
      responses:
        "200": {description: All of them., content: {application/json: {schema: {$ref: "#/components/schemas/BudgetList"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/triggers:
    parameters: [$ref: "#/components/parameters/Namespace"]
    get:
      operationId: listTriggers
      summary: List the triggers
      responses:
        "200": {description: All of them., content: {application/json: {schema: {$ref: "#/components/schemas/TriggerList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/triggers/{id}:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getTrigger
      summary: Get a trigger
      responses:
        "200": {description: The trigger., content: {application/json: {schema: {$ref: "#/components/schemas/Trigger"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/triggers/{id}/rights:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getTriggerRights
      summary: Say whether the caller may run a trigger
      responses:
        "200": {description: The caller's rights., content: {application/json: {schema: {$ref: "#/components/schemas/TriggerRights"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/triggers/{id}/runs:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: listRuns
      summary: List a trigger's latest 20 runs, and its latest 20 skips
      responses:
        "200": {description: The runs and the skips., content: {application/json: {schema: {$ref: "#/components/schemas/LatestRuns"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: startRun
      summary: Run a trigger now. That takes the verb "run" on it.
      description: A trigger that has a forge runs only for its repository's events, and is 400.
      parameters:
      - name: Idempotency-Key
        in: header
        description: For as long as the run is kept, the same caller, key and payload give the same run.
        schema: {type: string, minLength: 1, maxLength: 255}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunRequest"}}}}
      responses:
        "202":
          description: The run is stored. It may yet be skipped, so read its phase later.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/TriggerRun"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/triggers/{id}/runs/{run}:
    parameters:
    - $ref: "#/components/parameters/Namespace"
    - $ref: "#/components/parameters/ID"
    - {name: run, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      operationId: getRun
      summary: Get any run that is still kept
      responses:
        "200": {description: The run., content: {application/json: {schema: {$ref: "#/components/schemas/TriggerRun"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions:
    parameters: [$ref: "#/components/parameters/Namespace"]
    get:
      operationId: listSessions
      summary: List or watch the sessions
      description: >-
        A watch begins with the event "sessions", which has all of them and comes again whenever changes may
        have been missed. "session" has one that is new or has changed, and "deleted" the id of one that has gone.
      parameters:
      - {name: watch, in: query, schema: {type: boolean, default: false}}
      responses:
        "200":
          description: All of them, in order of id.
          content:
            application/json: {schema: {$ref: "#/components/schemas/SessionList"}}
            text/event-stream:
              schema:
                anyOf:
                - $ref: "#/components/schemas/SessionList"
                - $ref: "#/components/schemas/VisibleSession"
                - $ref: "#/components/schemas/DeletedSession"
                - $ref: "#/components/schemas/Error"
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSession
      summary: Create a session, which is private to the caller by default
      parameters:
      - name: Idempotency-Key
        in: header
        description: For as long as the session exists, the same caller, key and body give the same session.
        schema: {type: string, minLength: 1, maxLength: 255}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SessionRequest"}}}}
      responses:
        "201":
          description: The session, which may not have started yet.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getSession
      summary: Get a session
      responses:
        "200": {description: "The session, which is locked if it is private and the caller is no member.", content: {application/json: {schema: {$ref: "#/components/schemas/VisibleSession"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSession
      summary: Delete a session, and its volume unless that is retained
      responses:
        "204": {description: It is deleted.}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/suspend:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: suspendSession
      summary: Have a session give up its pod. A running turn pauses.
      parameters: [$ref: "#/components/parameters/Prefer"]
      responses:
        "200": {$ref: "#/components/responses/Session"}
        "202": {$ref: "#/components/responses/Requested"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/resume:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: resumeSession
      summary: Undo a suspension
      parameters: [$ref: "#/components/parameters/Prefer"]
      responses:
        "200": {$ref: "#/components/responses/Session"}
        "202": {$ref: "#/components/responses/Requested"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/close:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: closeSession
      summary: End the conversation for good. It stays readable.
      parameters: [$ref: "#/components/parameters/Prefer"]
      responses:
        "200": {$ref: "#/components/responses/Session"}
        "202": {$ref: "#/components/responses/Requested"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/reset-breaker:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: resetBreaker
      summary: Close the breaker and end all cooldowns
      parameters: [$ref: "#/components/parameters/Prefer"]
      responses:
        "200": {$ref: "#/components/responses/Session"}
        "202": {$ref: "#/components/responses/Requested"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/share:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: shareSession
      summary: Change who a private session is shared with, as its owner or an administrator
      description: A session with no owner is 400. Removing a name that is not listed is 404, and changes nothing.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ShareRequest"}}}}
      responses:
        "200": {description: The change is made., content: {application/json: {schema: {$ref: "#/components/schemas/Sharing"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/agent:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getSessionAgent
      summary: Get the agent and the provider that a session has
      responses:
        "200": {description: The binding., content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/switch-agent:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: switchAgent
      summary: Give a session another agent or model, after any running turn
      parameters: [$ref: "#/components/parameters/Prefer"]
      description: An unknown agent or provider is 404, and a switch that fails, or would overtake another, is 409. Either leaves the session as it was.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SwitchRequest"}}}}
      responses:
        "200": {description: The switch is done., content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}}
        "202": {$ref: "#/components/responses/Requested"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/withdraw-switch:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: withdrawSwitch
      summary: Take back a pending switch, whoever asked for it. With none pending it is 409.
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions/{id}/turns:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: sendTurn
      summary: Send a prompt
      parameters:
      - $ref: "#/components/parameters/Prefer"
      - name: Idempotency-Key
        in: header
        description: For the session's whole life, the same key and prompt give the same turn. With another prompt, output schema or attachments it is 409. In a private session each user has keys of their own.
        schema: {type: string, minLength: 1, maxLength: 255}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TurnRequest"}}}}
      responses:
        "200":
          description: With wait, the turn has ended. It may have failed, so read its phase.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}
        "202":
          description: The session's journal holds the turn.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/withdraw-turn:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: withdrawTurn
      summary: Cancel the turn that was sent with a key, if the session got it
      description: A turn that has ended in another way, and a steer that has joined, are 409.
      parameters:
      - $ref: "#/components/parameters/Prefer"
      - {name: Idempotency-Key, in: header, required: true, description: The turn's key., schema: {type: string, minLength: 1, maxLength: 255}}
      responses:
        "204": {description: "The session does not have the turn, or has been told to cancel it."}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/turns/{turn}:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID", $ref: "#/components/parameters/Turn"]
    get:
      operationId: getTurn
      summary: Get a turn, with its prompt and its diffs
      responses:
        "200": {description: "The turn, finished or not.", content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/turns/{turn}/cancel:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID", $ref: "#/components/parameters/Turn"]
    post:
      operationId: cancelTurn
      summary: Stop a turn. One that has finished is left as it is.
      parameters: [$ref: "#/components/parameters/Prefer"]
      responses:
        "200": {description: It has ended., content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}}
        "202": {description: It ends when the session next runs., content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/cancel:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: cancelTurns
      summary: Stop every unfinished turn
      parameters: [$ref: "#/components/parameters/Prefer"]
      responses:
        "200": {description: They have ended., content: {application/json: {schema: {$ref: "#/components/schemas/TurnList"}}}}
        "202": {description: Some end when the session next runs., content: {application/json: {schema: {$ref: "#/components/schemas/TurnList"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions/{id}/approvals:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: listApprovals
      summary: List the tool calls that wait for a decision
      description: A holder of the verb "approve" may read those of a locked session too.
      responses:
        "200": {description: All of them., content: {application/json: {schema: {$ref: "#/components/schemas/PendingApprovalList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/approvals/{approval}:
    parameters:
    - $ref: "#/components/parameters/Namespace"
    - $ref: "#/components/parameters/ID"
    - {name: approval, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    post:
      operationId: decideApproval
      summary: Allow or deny a call, in the caller's name
      parameters: [$ref: "#/components/parameters/Prefer"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DecisionRequest"}}}}
      responses:
        "200": {description: The decision stands., content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
        "202": {description: "With Prefer, it is stored and the session has yet to take it.", content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions/{id}/events:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: streamEvents
      summary: Read or follow a session's log
      description: >-
        Each event's name is its type, and its id is its seq. A stream that is whole ends with the event "end",
        and one that failed with "error". One with neither was cut: ask again after the last id.
      parameters:
      - $ref: "#/components/parameters/After"
      - {name: Last-Event-ID, in: header, description: It takes the place of after., schema: {type: integer, format: int64, minimum: 0}}
      - {name: follow, in: query, description: "Wait for new events, until the turn has finished or else the session is closed.", schema: {type: boolean, default: false}}
      - {name: turn, in: query, description: "Only this turn's events, and the session's own while it is unfinished.", schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "200":
          description: The events in order.
          content:
            text/event-stream:
              schema:
                anyOf:
                - $ref: "#/components/schemas/Event"
                - $ref: "#/components/schemas/Error"
                - {description: The data of "end"., type: object, maxProperties: 0}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/transcript:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getTranscript
      summary: Get a page of the conversation
      parameters:
      - $ref: "#/components/parameters/After"
      - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
      - {name: delegate, in: query, description: "The id of a child, to get its conversation.", schema: {type: string}}
      responses:
        "200": {description: The page., content: {application/json: {schema: {$ref: "#/components/schemas/Transcript"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/summary:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getSummary
      summary: Count what a session's journal holds
      responses:
        "200": {description: The counts., content: {application/json: {schema: {$ref: "#/components/schemas/Summary"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/files:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: listFiles
      summary: List the top of the workspace
      responses:
        "200": {description: The folder., content: {application/json: {schema: {$ref: "#/components/schemas/Directory"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: unpackFiles
      summary: Unpack a tar archive at the top of the workspace
      parameters:
      - {name: unpack, in: query, required: true, schema: {type: boolean, enum: [true]}}
      requestBody: {$ref: "#/components/requestBodies/Bytes"}
      responses:
        "204": {description: The workspace has the files.}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/files/{path}:
    parameters:
    - $ref: "#/components/parameters/Namespace"
    - $ref: "#/components/parameters/ID"
    - {name: path, in: path, required: true, description: "Relative to /workspace. Its slashes may be escaped or not.", schema: {type: string, maxLength: 4096}}
    get:
      operationId: getFile
      summary: List a folder of the workspace, or download a file
      responses:
        "200":
          description: A folder is JSON. A file is an attachment of bytes, whatever it holds.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Directory"}}
            application/octet-stream: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: copyIn
      summary: Copy a file or a folder into the workspace
      description: It replaces files of the same names. The files may have 4 GiB together.
      parameters:
      - {name: unpack, in: query, description: "The body is a tar archive, and the path is the folder to unpack it in.", schema: {type: boolean, default: false}}
      - {name: executable, in: query, description: "The file gets the mode 755, and not 644. It cannot be given with unpack.", schema: {type: boolean, default: false}}
      requestBody: {$ref: "#/components/requestBodies/Bytes"}
      responses:
        "204": {description: The workspace has the files.}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/attachments:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    post:
      operationId: uploadAttachment
      summary: Upload a file of up to 32 MiB, for a turn to name
      parameters:
      - {name: name, in: query, required: true, description: "The file's name, with no slash.", schema: {type: string, minLength: 1, maxLength: 255}}
      requestBody: {$ref: "#/components/requestBodies/Bytes"}
      responses:
        "201":
          description: The entry for a turn's attachments.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/AttachmentRef"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/attachments/{digest}:
    parameters:
    - $ref: "#/components/parameters/Namespace"
    - $ref: "#/components/parameters/ID"
    - {name: digest, in: path, required: true, schema: {type: string, pattern: "^sha256:[0-9a-f]{64}$"}}
    get:
      operationId: getAttachment
      summary: Download an attachment of a prompt or of a tool's result
      responses:
        "200":
          description: Its bytes, to be saved whatever they hold.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/rights:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getRights
      summary: Say whether the caller may copy files into the workspace, decide on calls and share the session
      responses:
        "200": {description: The rights., content: {application/json: {schema: {$ref: "#/components/schemas/Rights"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/models:
    parameters: [$ref: "#/components/parameters/Namespace"]
    get:
      operationId: listModels
      summary: List the Agents, as OpenAI's models
      responses:
        "200": {description: All of them., content: {application/json: {schema: {$ref: "#/components/schemas/ModelList"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models/{id}:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getModel
      summary: Get an Agent, as a model
      responses:
        "200": {description: The model., content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/responses:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/IdempotencyKey"]
    post:
      operationId: createResponse
      summary: Run a turn, as OpenAI's Responses API would. Hanging up cancels it, unless it is in the background.
      parameters: [$ref: "#/components/parameters/EndUser", $ref: "#/components/parameters/ChatID"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ResponseRequest"}}}}
      responses:
        "200":
          description: The completed response, one in the background as it stands, or its events.
          headers:
            Parley-Session: {$ref: "#/components/headers/Session"}
            Parley-Ignored: {$ref: "#/components/headers/Ignored"}
            Parley-History: {$ref: "#/components/headers/History"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Response"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/ResponseEvent"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/responses/{id}:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ResponseID"]
    get:
      operationId: getResponse
      summary: Get a response, or follow it
      parameters:
      - {name: stream, in: query, schema: {type: boolean, default: false}}
      - {name: starting_after, in: query, description: The sequence_number of the last event that the caller has., schema: {type: integer}}
      - {name: include_obfuscation, in: query, description: It has no effect., schema: {type: boolean}}
      requestBody:
        description: OpenAI's Go SDK sends stream here.
        content: {application/json: {schema: {type: object, properties: {stream: {type: boolean}}}}}
      responses:
        "200":
          description: The response as it stands, or its events.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Response"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/ResponseEvent"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/responses/{id}/cancel:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ResponseID"]
    post:
      operationId: cancelResponse
      summary: Stop a response's turn. One that has ended is left as it is.
      responses:
        "200": {description: The response as it stands., content: {application/json: {schema: {$ref: "#/components/schemas/Response"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/conversations:
    parameters: [$ref: "#/components/parameters/Namespace"]
    post:
      operationId: createConversation
      summary: Create a session that takes the agent of its first response
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ConversationRequest"}}}}
      responses:
        "200": {description: The conversation., content: {application/json: {schema: {$ref: "#/components/schemas/Conversation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/conversations/{id}:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/ID"]
    get:
      operationId: getConversation
      summary: Get any session that is open to the caller, as a conversation
      responses:
        "200": {description: The conversation., content: {application/json: {schema: {$ref: "#/components/schemas/Conversation"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteConversation
      summary: Delete a session, with its responses
      responses:
        "200": {description: It is deleted., content: {application/json: {schema: {$ref: "#/components/schemas/DeletedConversation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/chat/completions:
    parameters: [$ref: "#/components/parameters/Namespace", $ref: "#/components/parameters/IdempotencyKey"]
    post:
      operationId: createChatCompletion
      summary: Run a turn, as OpenAI's Chat Completions API would. Hanging up cancels it.
      description: A chat whose history is that of exactly one session continues it. Any other begins a new one.
      parameters: [$ref: "#/components/parameters/EndUser", $ref: "#/components/parameters/ChatID"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ChatRequest"}}}}
      responses:
        "200":
          description: "The completion, or its chunks and then [DONE] or an error."
          headers:
            Parley-Session: {$ref: "#/components/headers/Session"}
            Parley-Ignored: {$ref: "#/components/headers/Ignored"}
            Parley-History: {$ref: "#/components/headers/History"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ChatCompletion"}}
            text/event-stream:
              schema:
                anyOf:
                - $ref: "#/components/schemas/ChatCompletion"
                - $ref: "#/components/schemas/Error"
                - {type: string, enum: ["[DONE]"]}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: The token that kubectl parley serve printed, or in a cluster one that the API server takes.
  parameters:
    EndUser: {name: X-OpenWebUI-User-Id, in: header, description: "The end user, if the body names none.", schema: {type: string}}
    ChatID: {name: X-OpenWebUI-Chat-Id, in: header, description: It keeps apart chats that have the same text., schema: {type: string}}
    Namespace: {name: Parley-Namespace, in: header, description: It takes the place of the gateway's own., schema: {type: string, maxLength: 63}}
    Prefer:
      name: Prefer
      in: header
      description: >-
        With "respond-async", the gateway waits for the session for 1 s at most, or with "respond-async, wait=N" for up to 60 s.
        A command that is stored by then is 202. A turn that is not accepted by then is 504.
      schema: {type: string}
    ID: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    Turn: {name: turn, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    After: {name: after, in: query, description: The seq of the last event that the caller has., schema: {type: integer, format: int64, minimum: 0, default: 0}}
    ResponseID: {name: id, in: path, required: true, schema: {type: string}}
    IdempotencyKey: {name: Idempotency-Key, in: header, description: "A request with the same key gets the same turn, which no hang-up cancels.", schema: {type: string}}
  headers:
    Ignored: {description: "The parameters that had no effect, separated by commas.", schema: {type: string}}
    History: {description: "The history began a new session, without the earlier files.", schema: {type: string, enum: [restarted]}}
    Session: {description: The session that answers., required: true, schema: {$ref: "#/components/schemas/Name"}}
    Location: {description: The path of what was created., required: true, schema: {type: string}}
  requestBodies:
    Bytes:
      description: The bytes as they are. The Content-Type is ignored.
      content: {application/octet-stream: {schema: {type: string, format: binary}}}
  responses:
    Session: {description: The session., content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
    Requested: {description: "With Prefer, the request is stored and the session may have yet to act on it.", content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
    Error: {description: A refusal or a failure., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}

  schemas:
    Error: {x-go-type: exchange.Failure}
    Name: {x-go-type: rest.resourceName}
    Time: {x-go-type: time.Time}
    Cost: {x-go-type: rest.cost}
    Permissions: {x-go-type: v1alpha1.Permissions}
    ProviderChoice: {x-go-type: rest.providerChoice}
    Caller: {x-go-type: rest.caller}
    Agent: {x-go-type: rest.agent}
    Session: {x-go-type: rest.session}
    LockedSession: {x-go-type: rest.lockedSession, properties: {locked: {enum: [true]}}}
    VisibleSession: {oneOf: [$ref: "#/components/schemas/Session", $ref: "#/components/schemas/LockedSession"]}
    ShareRequest: {x-go-type: rest.shareRequest}
    Sharing: {x-go-type: rest.sharing}
    UsageRecord: {x-go-type: rest.usageRecord}
    Budget: {x-go-type: rest.budget}
    Amount: {x-go-type: rest.amount}
    Trigger: {x-go-type: rest.trigger}
    TriggerRun: {x-go-type: rest.triggerRun}
    TriggerRights: {x-go-type: rest.triggerRights}
    LatestRuns: {x-go-type: rest.latestRuns}
    RunRequest: {x-go-type: rest.runRequest}
    SessionRequest: {x-go-type: rest.createRequest}
    DeletedSession: {x-go-type: rest.deletion}
    SwitchRequest: {x-go-type: rest.switchRequest}
    Binding: {x-go-type: rest.binding}
    TurnRequest: {x-go-type: rest.turnRequest}
    AttachmentRef: {x-go-type: v1alpha1.Attachment}
    Rights: {x-go-type: rest.rights}
    PendingApproval: {x-go-type: rest.approval}
    DecisionRequest: {x-go-type: rest.decisionRequest}
    Decision: {x-go-type: rest.decision}

    AgentList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Agent"}}}}
    SessionList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/VisibleSession"}}}}
    UsageList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/UsageRecord"}}}}
    BudgetList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Budget"}}}}
    TriggerList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Trigger"}}}}
    TurnList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Turn"}}}}
    PendingApprovalList: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/PendingApproval"}}}}

    Turn:
      x-go-type: live.Turn
      properties:
        name: {$ref: "#/components/schemas/Name"}
        phase: {enum: [Queued, Running, AwaitingApproval, AwaitingCaller, Completed, Failed, Cancelled]}
        stopReason: {description: Only Done is a completed turn.}
        message: {description: "The cause and the fix, when the turn did not complete."}
        structuredOutput: {type: object}
    FileChange: {x-go-type: live.FileChange, properties: {change: {enum: [Created, Modified, Deleted]}}}
    ToolCall: {x-go-type: live.ToolCall, properties: {input: {nullable: true}}}
    Attachment: {x-go-type: live.Attachment}
    Delegate: {x-go-type: live.Delegate}
    Event:
      x-go-type: live.Event
      properties:
        approval: {properties: {decision: {enum: [Allow, Deny]}}}
        compaction: {properties: {lineages: {nullable: true}}}
        delegation: {properties: {children: {nullable: true}}}
    Transcript: {x-go-type: live.Transcript}
    Message: {x-go-type: live.Message, properties: {role: {description: "user, assistant, tool, or guidance for Parley's own message to the model."}}}
    Summary: {x-go-type: live.Summary}
    Directory: {x-go-type: live.Directory, properties: {entries: {items: {properties: {type: {enum: [File, Directory, Symlink, Other]}}}}}}

    # The rest is OpenAI's contract. It is written by hand, so that the tests check the gateway against it.
    Count: {type: integer, format: int64, minimum: 0}
    Counts: {type: object, additionalProperties: {$ref: "#/components/schemas/Count"}}
    UnixTime: {type: integer, format: int64, minimum: 1}
    Metadata: {type: object, maxProperties: 16, additionalProperties: {type: string, maxLength: 512}}
    Nothing: {type: object, nullable: true, enum: [null], description: OpenAI's SDKs require it.}
    EmptyList: {type: array, maxItems: 0, items: {}, description: OpenAI's SDKs require it.}
    Temperature: {type: number, nullable: true, minimum: 0, maximum: 2, description: It applies where the Agent sets none.}
    TopP: {type: number, nullable: true, minimum: 0, maximum: 1}
    TokenLimit: {type: integer, format: int64, nullable: true, minimum: 1, description: "It bounds each reply's text, and no tool call."}
    Model:
      type: object
      required: [id, object, created, owned_by]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        object: {type: string, enum: [model]}
        created: {$ref: "#/components/schemas/UnixTime"}
        owned_by: {type: string, description: The namespace.}
    ModelList:
      type: object
      required: [object, data]
      properties: {object: {type: string, enum: [list]}, data: {type: array, items: {$ref: "#/components/schemas/Model"}}}
    InputMessages:
      type: array
      minItems: 1
      description: The last is not the assistant's. For a response, an item_reference may stand for an earlier answer.
      items:
        type: object
        description: A message, or for a response also a function_call or a function_call_output.
        additionalProperties: true
        properties:
          role: {type: string, enum: [system, developer, user, assistant, tool]}
          content:
            nullable: true
            oneOf:
            - type: string
            - type: array
              items:
                type: object
                required: [type]
                additionalProperties: true
                properties:
                  type: {type: string, enum: [text, input_text, output_text, image_url, file, input_image, input_file]}
                  text: {type: string}
                  image_url:
                    oneOf:
                    - $ref: "#/components/schemas/FileData"
                    - {type: object, required: [url], additionalProperties: true, properties: {url: {$ref: "#/components/schemas/FileData"}}}
                  file:
                    type: object
                    required: [file_data]
                    additionalProperties: true
                    properties: {file_data: {$ref: "#/components/schemas/FileData"}, filename: {type: string, nullable: true}}
                  file_data: {$ref: "#/components/schemas/FileData"}
                  filename: {type: string, nullable: true}
    FileData:
      type: string
      description: A data URL in base64, or base64 alone, of up to 32 MiB. With its files, a body may have 48 MiB.
    CallerTools:
      type: array
      nullable: true
      maxItems: 512
      description: Functions that the caller runs. A chat has each one's members in function.
      items: {type: object, required: [type], additionalProperties: true, properties: {type: {type: string, enum: [function]}}}
    ToolChoice:
      nullable: true
      description: It concerns only the caller's functions.
      oneOf: [{type: string, enum: [auto, none, required]}, {type: object, additionalProperties: true}]
    AnswerFormat:
      type: object
      nullable: true
      description: A JSON Schema is in schema for a response, and in json_schema.schema for a chat.
      additionalProperties: true
      properties: {type: {type: string, enum: [text, json_object, json_schema]}}
    ResponseRequest:
      type: object
      description: Of OpenAI's other parameters, hints and values that ask for nothing are accepted. The rest are refused by name.
      required: [input]
      additionalProperties: true
      properties:
        model: {type: string, nullable: true, description: An Agent. A session that is continued keeps its own if there is none.}
        input: {oneOf: [type: string, $ref: "#/components/schemas/InputMessages"]}
        instructions: {type: string, nullable: true}
        temperature: {$ref: "#/components/schemas/Temperature"}
        top_p: {$ref: "#/components/schemas/TopP"}
        max_output_tokens: {$ref: "#/components/schemas/TokenLimit"}
        previous_response_id: {type: string, nullable: true, description: The latest response of its session.}
        conversation: {nullable: true, description: Any session that is open to the caller., oneOf: [type: string, $ref: "#/components/schemas/ConversationRef"]}
        stream: {type: boolean, nullable: true}
        background: {type: boolean, nullable: true}
        store: {type: boolean, nullable: true, default: true}
        text: {type: object, nullable: true, additionalProperties: true, properties: {format: {$ref: "#/components/schemas/AnswerFormat"}}}
        user: {type: string, nullable: true, description: "The end user, who has a memory scope of their own."}
        safety_identifier: {type: string, nullable: true, description: It takes the place of user.}
        tools: {$ref: "#/components/schemas/CallerTools"}
        tool_choice: {$ref: "#/components/schemas/ToolChoice"}
        parallel_tool_calls: {type: boolean, nullable: true}
    ConversationRef: {type: object, nullable: true, required: [id], properties: {id: {$ref: "#/components/schemas/Name"}}}
    Response:
      type: object
      required: [id, object, created_at, status, error, model, output, usage, background, store, conversation, instructions,
        previous_response_id, metadata, access_programs, incomplete_details, temperature, top_p, tools, tool_choice, parallel_tool_calls]
      properties:
        id: {type: string}
        object: {type: string, enum: [response]}
        created_at: {$ref: "#/components/schemas/UnixTime"}
        completed_at: {$ref: "#/components/schemas/UnixTime"}
        status: {type: string, enum: [queued, in_progress, completed, incomplete, failed, cancelled]}
        error: {type: object, nullable: true, required: [code, message], properties: {code: {type: string}, message: {type: string}}}
        model: {$ref: "#/components/schemas/Name"}
        output: {type: array, items: {$ref: "#/components/schemas/OutputItem"}}
        usage:
          type: object
          nullable: true
          required: [input_tokens, input_tokens_details, output_tokens, output_tokens_details, total_tokens]
          properties:
            input_tokens: {$ref: "#/components/schemas/Count"}
            input_tokens_details: {$ref: "#/components/schemas/Counts"}
            output_tokens: {$ref: "#/components/schemas/Count"}
            output_tokens_details: {$ref: "#/components/schemas/Counts"}
            total_tokens: {$ref: "#/components/schemas/Count"}
        background: {type: boolean}
        store: {type: boolean}
        conversation: {$ref: "#/components/schemas/ConversationRef"}
        pending_approvals:
          type: array
          description: The calls that the turn waits on. OpenAI has no such member.
          items: {type: object, required: [id, tool], properties: {id: {type: string}, tool: {type: string}}}
        instructions: {type: string, nullable: true}
        previous_response_id: {type: string, nullable: true}
        metadata: {$ref: "#/components/schemas/Metadata"}
        text: {type: object}
        access_programs: {$ref: "#/components/schemas/Nothing"}
        incomplete_details: {type: object, nullable: true, required: [reason], properties: {reason: {type: string, enum: [max_output_tokens]}}}
        temperature: {$ref: "#/components/schemas/Temperature"}
        top_p: {$ref: "#/components/schemas/TopP"}
        max_output_tokens: {$ref: "#/components/schemas/TokenLimit"}
        notice: {type: string, description: It says that the history began a new session. OpenAI has no such member.}
        tools: {$ref: "#/components/schemas/CallerTools"}
        tool_choice: {$ref: "#/components/schemas/ToolChoice"}
        parallel_tool_calls: {type: boolean}
    OutputItem: {oneOf: [$ref: "#/components/schemas/OutputMessage", $ref: "#/components/schemas/OutputCall"]}
    OutputCall:
      type: object
      required: [id, type, status, call_id, name, arguments]
      properties:
        id: {type: string}
        type: {type: string, enum: [function_call]}
        status: {type: string, enum: [in_progress, completed]}
        call_id: {type: string}
        name: {type: string}
        arguments: {type: string}
    ChatCalls:
      type: array
      items:
        type: object
        required: [id, type, function]
        properties:
          index: {$ref: "#/components/schemas/Count"}
          id: {type: string}
          type: {type: string, enum: [function]}
          function: {type: object, required: [name, arguments], properties: {name: {type: string}, arguments: {type: string}}}
    OutputMessage:
      type: object
      required: [id, type, role, status, content]
      properties:
        id: {type: string}
        type: {type: string, enum: [message]}
        role: {type: string, enum: [assistant]}
        status: {type: string, enum: [in_progress, completed, incomplete]}
        content: {type: array, maxItems: 1, items: {$ref: "#/components/schemas/OutputText"}}
    OutputText:
      type: object
      required: [type, text, annotations, logprobs]
      properties:
        type: {type: string, enum: [output_text]}
        text: {type: string}
        annotations: {$ref: "#/components/schemas/EmptyList"}
        logprobs: {$ref: "#/components/schemas/EmptyList"}
    ResponseEvent:
      type: object
      required: [type, sequence_number]
      properties:
        type:
          type: string
          enum: [response.created, response.in_progress, response.output_item.added, response.content_part.added, response.output_text.delta,
            response.output_text.done, response.content_part.done, response.output_item.done, response.function_call_arguments.delta,
            response.function_call_arguments.done, response.completed, response.incomplete, response.failed, error]
        sequence_number: {$ref: "#/components/schemas/Count"}
        response: {$ref: "#/components/schemas/Response"}
        output_index: {$ref: "#/components/schemas/Count"}
        item: {$ref: "#/components/schemas/OutputItem"}
        name: {type: string}
        arguments: {type: string}
        item_id: {type: string}
        content_index: {$ref: "#/components/schemas/Count"}
        part: {$ref: "#/components/schemas/OutputText"}
        delta: {type: string}
        text: {type: string}
        logprobs: {$ref: "#/components/schemas/EmptyList"}
        code: {type: string}
        message: {type: string}
        param: {type: string, nullable: true}
        error: {type: object, description: As in the body of any other error.}
    ConversationRequest:
      type: object
      properties: {metadata: {type: object, nullable: true, additionalProperties: {type: string}}, items: {type: array, nullable: true, maxItems: 0, items: {}}}
    Conversation:
      type: object
      required: [id, object, created_at, metadata]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        object: {type: string, enum: [conversation]}
        created_at: {$ref: "#/components/schemas/UnixTime"}
        metadata: {$ref: "#/components/schemas/Metadata"}
    DeletedConversation:
      type: object
      required: [id, object, deleted]
      properties: {id: {$ref: "#/components/schemas/Name"}, object: {type: string, enum: [conversation.deleted]}, deleted: {type: boolean}}
    ChatRequest:
      type: object
      description: Of OpenAI's other parameters, hints and values that ask for nothing are accepted. The rest are refused by name.
      required: [model, messages]
      additionalProperties: true
      properties:
        model: {$ref: "#/components/schemas/Name"}
        messages: {$ref: "#/components/schemas/InputMessages"}
        stream: {type: boolean, nullable: true}
        stream_options: {type: object, nullable: true, additionalProperties: true, properties: {include_usage: {type: boolean, nullable: true}}}
        temperature: {$ref: "#/components/schemas/Temperature"}
        top_p: {$ref: "#/components/schemas/TopP"}
        frequency_penalty: {type: number, nullable: true, minimum: -2, maximum: 2}
        presence_penalty: {type: number, nullable: true, minimum: -2, maximum: 2}
        seed: {type: integer, format: int64, nullable: true}
        max_tokens: {$ref: "#/components/schemas/TokenLimit"}
        max_completion_tokens: {$ref: "#/components/schemas/TokenLimit"}
        response_format: {$ref: "#/components/schemas/AnswerFormat"}
        user: {type: string, nullable: true, description: "The end user, who has a memory scope of their own."}
        safety_identifier: {type: string, nullable: true, description: It takes the place of user.}
        tools: {$ref: "#/components/schemas/CallerTools"}
        tool_choice: {$ref: "#/components/schemas/ToolChoice"}
        parallel_tool_calls: {type: boolean, nullable: true}
    ChatCompletion:
      type: object
      required: [id, object, created, model, choices]
      properties:
        id: {type: string}
        object: {type: string, enum: [chat.completion, chat.completion.chunk]}
        created: {$ref: "#/components/schemas/UnixTime"}
        model: {$ref: "#/components/schemas/Name"}
        choices:
          type: array
          maxItems: 1
          items:
            type: object
            required: [index, logprobs, finish_reason]
            properties:
              index: {$ref: "#/components/schemas/Count"}
              message:
                type: object
                required: [role, content, refusal]
                properties:
                  role: {type: string, enum: [assistant]}
                  content: {type: string, nullable: true}
                  refusal: {$ref: "#/components/schemas/Nothing"}
                  tool_calls: {$ref: "#/components/schemas/ChatCalls"}
                  reasoning_content: {type: string, description: It says that a new session began.}
              delta:
                type: object
                properties:
                  role: {type: string, enum: [assistant]}
                  content: {type: string}
                  tool_calls: {$ref: "#/components/schemas/ChatCalls"}
                  reasoning_content: {type: string, description: "It says that a call waits for approval, or that a new session began."}
              logprobs: {$ref: "#/components/schemas/Nothing"}
              finish_reason: {type: string, nullable: true, enum: [stop, length, tool_calls, null]}
        usage:
          type: object
          required: [prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details]
          properties:
            prompt_tokens: {$ref: "#/components/schemas/Count"}
            completion_tokens: {$ref: "#/components/schemas/Count"}
            total_tokens: {$ref: "#/components/schemas/Count"}
            prompt_tokens_details: {$ref: "#/components/schemas/Counts"}
