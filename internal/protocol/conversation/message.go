// Package conversation holds the provider-neutral vocabulary of a session: messages, tool calls,
// usage, limits and stop reasons. Its JSON names are part of the journal's format.
package conversation

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strings"

	"parley.dev/parley/internal/clip"
)

// Role says who a message is from.
type Role string

// The values of Role.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one entry of the history.
type Message struct {
	// Seq is the number of the journal event that added the message, and so names its lineage. Joined
	// holds those of the guidance that was attached to it. Revision counts the changes that made it.
	Seq      int64   `json:"-"`
	Joined   []int64 `json:"-"`
	Revision int64   `json:"-"`
	// Summary is true for the message that stands for earlier ones, and Snipped for one that was shortened.
	Summary bool `json:"-"`
	Snipped bool `json:"-"`
	// Steer is true for a user's message that joined a running turn.
	Steer bool `json:"-"`
	// Attachments belong to a user's message or to a tool's result. The event that adds the message stores them.
	Attachments []Attachment `json:"-"`

	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`

	// Reasoning, Calls and Opaque belong to an assistant's message.
	Reasoning string     `json:"reasoning,omitempty"`
	Calls     []ToolCall `json:"calls,omitempty"`
	Opaque    Opaque     `json:"opaque,omitzero"`

	// CallID and IsError belong to a tool's result.
	CallID  string `json:"callID,omitempty"`
	IsError bool   `json:"isError,omitempty"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	// ID is Parley's own, because some providers give every call the same one.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Native is a CLI harness's own name for the tool.
	Native string `json:"native,omitempty"`
	// Subagent is true for a call that one of a CLI's own subagents made.
	Subagent bool `json:"subagent,omitempty"`
	// Arguments is always a JSON object: {} if the model's were broken.
	Arguments string `json:"arguments"`
	// Broken says why the call must not run.
	Broken string `json:"broken,omitempty"`

	// WireID and Extra are what the provider attached to the call. They go back to its origin only.
	WireID string          `json:"wireID,omitempty"`
	Extra  json.RawMessage `json:"extra,omitempty"`
}

// Opaque is provider state, such as signed reasoning, that only its origin can read.
type Opaque struct {
	Origin string `json:"origin,omitempty"`
	// ReasoningField is the name that a Chat Completions server gave the reasoning text.
	ReasoningField string `json:"reasoningField,omitempty"`
	// Items are whole blocks or items, as the provider wrote them.
	Items []json.RawMessage `json:"items,omitempty"`
	// Phases divide the message's text into the parts that a Responses server sent.
	Phases []Phase `json:"phases,omitempty"`
}

// Phase is what a server called one part of an answer, such as commentary, and that part's length.
type Phase struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
}

// HasOpaqueState reports whether the message has anything that goes back to its origin only.
func (m *Message) HasOpaqueState() bool {
	return m.Opaque.ReasoningField != "" || len(m.Opaque.Items) > 0 || len(m.Opaque.Phases) > 0 ||
		slices.ContainsFunc(m.Calls, func(call ToolCall) bool { return call.Extra != nil })
}

// Phased yields each part of the text with its phase. The last part takes whatever text is left.
func (m *Message) Phased() iter.Seq2[string, string] {
	return func(yield func(phase, text string) bool) {
		rest, phases := m.Text, m.Opaque.Phases
		if len(phases) == 0 {
			phases = []Phase{{}}
		}
		for i, phase := range phases {
			part := rest
			if i < len(phases)-1 {
				part = clip.Head(rest, max(phase.Bytes, 0))
			}
			rest = rest[len(part):]
			if part != "" && !yield(phase.Name, part) {
				return
			}
		}
	}
}

// ToolSpec describes a tool to a model.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments.
	Schema json.RawMessage
}

// NewCallID returns a random id of nine letters and digits, the one form that every provider takes.
func NewCallID() string {
	return rand.Text()[:9]
}

// PromptDigestLength is the length of a digest that is not empty.
const PromptDigestLength = 16

// PromptDigest identifies a prompt with its output schema and its attachments, if it has any, so that an answer is
// never taken for another prompt's. How the schema is spelt makes no difference.
func PromptDigest(prompt string, schema json.RawMessage, files ...FileRef) string {
	if prompt == "" {
		return ""
	}
	var decoded map[string]any
	if json.Unmarshal(schema, &decoded) == nil && decoded != nil {
		canonical, _ := json.Marshal(decoded) // it came from JSON
		prompt += "\x00" + string(canonical)
	}
	var text strings.Builder
	text.WriteString(prompt)
	for _, file := range files {
		text.WriteString("\x00" + file.Name + "\x00" + file.Digest)
	}
	sum := sha256.Sum256([]byte(text.String()))
	return hex.EncodeToString(sum[:PromptDigestLength/2])
}

// CanonicalJSON returns one spelling for all the ways to write an object's members. Other text stays as it is.
func CanonicalJSON(text string) string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &members) != nil {
		return text
	}
	canonical, _ := json.Marshal(members) // it came from JSON
	return string(canonical)
}

// Size is the number of bytes that the message puts into a request, without framing.
func (m *Message) Size() int {
	size := len(m.Text) + len(m.Reasoning)
	for _, call := range m.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return size
}

// surrogates also matches whole pairs and escaped backslashes, so as to step over them.
var surrogates = regexp.MustCompile(`\\(?i:\\|ud[89ab]..\\ud[c-f]..|ud[89a-f]..)`)

// WellFormed replaces what Go's JSON reader lets pass and a server's does not: invalid UTF-8, and half
// of a surrogate pair. Either would fail every later request.
func WellFormed(arguments string) string {
	const replacement = `\ufffd`
	return surrogates.ReplaceAllStringFunc(strings.ToValidUTF8(arguments, replacement), func(escape string) string {
		if len(escape) == len(replacement) {
			return replacement
		}
		return escape
	})
}
