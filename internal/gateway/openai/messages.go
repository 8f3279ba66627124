package openai

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"parley.dev/parley/client"
)

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"

	// afterResults is the request of messages that end with results.
	afterResults = "Go on from those results."

	contextOpening = "The request comes with these messages. Follow those of the system, and take the others as the conversation so far:\n" +
		"<conversation>\n"
	// restartNote goes before a history that a new session is given.
	restartNote = "Unless the earlier messages below are examples, they are from another session, which could not be continued. " +
		"Files that were made or changed there, and any programs that ran there, are not here: do not assume that they are, " +
		"and tell the user if one is needed.\n\n"
	contextClosing = "</conversation>\n\n"
)

// Callers send an answer back with all that it came with, and with what their SDK or a proxy has added. So a member of a
// message or of a part is passed over, unless it has content that would be lost.
var messageRules = rules{"function_call": only(agentsTools), "audio": only(onlyText)}

type message struct {
	role, text string
	files      []file
	// calls are an assistant's, as a prompt tells of them. callID is that of a tool's result.
	calls  []string
	callID string
	// id is that of an answer that is sent back. A reference has only that, until its text has been looked up.
	id        string
	reference bool
	// perRequest is true for instructions, which come with each request and are no part of its history.
	perRequest bool
	// example is true for a message with a name such as example_assistant, which by convention marks a few-shot example.
	example bool
}

// blank is true of an unset system prompt, and of an answer that was stopped before its first word. Some
// front ends send those, and others leave them out.
func (m message) blank() bool {
	return strings.TrimSpace(m.text) == "" && len(m.files)+len(m.calls) == 0 && m.role != roleTool && !m.reference
}

// withoutToolUse leaves out calls and results, which some front ends replay and others do not.
func withoutToolUse(messages []message) (said []message) {
	for _, m := range messages {
		if m.role != roleTool {
			m.calls = nil
			said = append(said, m)
		}
	}
	return said
}

func withoutBlanks(messages []message) []message {
	return slices.DeleteFunc(slices.Clone(messages), message.blank)
}

// readMessages takes a member that is a list of messages, in the form of either API.
func readMessages(body *object, name string) (messages []message) {
	body.require(name)
	for _, item := range body.children(name) {
		messages = append(messages, readMessage(item))
	}
	return messages
}

func readMessage(item *object) message {
	if isReference(item) {
		return readReference(item)
	}
	switch kind := cmp.Or(take[string](item, "type"), "message"); kind {
	case "message":
	case "function_call", "function_call_output":
		return readCallItem(item, kind)
	default:
		item.refuse("unsupported_value", "type",
			"can be message, item_reference, function_call or function_call_output, and not %.40q: %s", kind, agentsTools)
	}
	item.require("role")
	m := message{role: take[string](item, "role")}
	switch m.role {
	case "developer":
		m.role = roleSystem
	case roleSystem, roleUser:
	case roleAssistant:
		m.calls = readChatCalls(item)
	case roleTool:
		return readResult(item, "tool_call_id", "content")
	default:
		item.refuse("unsupported_value", "role", "can be system, developer, user, assistant or tool, and not %.40q", m.role)
	}
	m.text, m.files = readContent(item, "content")
	name := take[string](item, "name")
	m.example = strings.HasPrefix(name, "example_")
	if name != "" && m.role == roleUser && !m.blank() {
		m.text = name + ": " + m.text
	}
	if m.role == roleAssistant && item.isText("id") {
		m.id = take[string](item, "id")
	}
	item.passOver(messageRules)
	return m
}

func readContent(item *object, name string) (text string, files []file) {
	if item.isText(name) {
		return take[string](item, name), nil
	}
	var texts []string
	for _, part := range item.children(name) {
		switch kind := take[string](part, "type"); kind {
		case "text", "input_text", "output_text":
			texts = append(texts, take[string](part, "text"))
		case "image_url", "file", "input_image", "input_file":
			files = append(files, readFilePart(part, kind))
		default:
			part.refuse("unsupported_value", "type", "cannot be %.40q: %s", kind, onlyText)
		}
	}
	return strings.Join(texts, "\n"), files
}

// split returns the messages up to the last answer, and those that ask for the next.
func split(messages []message) (past, fresh []message) {
	at := len(messages)
	for at > 0 && messages[at-1].role != roleAssistant {
		at--
	}
	return messages[:at], messages[at:]
}

// requireQuestion refuses messages that leave nothing to answer.
func requireQuestion(body *object, name string, messages []message) {
	if _, fresh := split(messages); len(withoutBlanks(fresh)) == 0 {
		body.refuse("invalid_value", name, "must end with a message that has text or a file and is not the assistant's")
	}
}

// promptOf writes messages as one prompt, because a session takes neither a history nor instructions.
func promptOf(messages []message) string {
	var request message
	messages = withoutBlanks(messages)
	if last := len(messages) - 1; messages[last].role == roleUser {
		request, messages = messages[last], messages[:last]
		if strings.TrimSpace(request.text) == "" {
			request.text = client.AttachmentsOnlyPrompt
		}
	} else if messages[last].role == roleTool {
		request.text = afterResults
	}
	if len(messages) == 0 {
		return request.text
	}
	var prompt strings.Builder
	for _, m := range messages {
		_, _ = fmt.Fprintf(&prompt, "<%s>\n%s\n</%[1]s>\n", m.role, m.withFileNames())
	}
	return contextOpening + prompt.String() + contextClosing + request.withFileNames()
}

// withFileNames says which files were this message's. The turn has those of all its messages in one list.
func (m message) withFileNames() string {
	lines := append([]string{m.text}, m.calls...)
	if m.role == roleTool {
		lines = []string{"[Result of " + m.callID + "]", m.text}
	}
	for _, f := range m.files {
		lines = append(lines, "[Attached: "+f.Name+"]")
	}
	return strings.Join(lines, "\n")
}
