// Package live holds what the live API, live.parley.dev/v1alpha1, sends. It imports nothing of
// Kubernetes, because the runner writes these types.
//
// A later release may add fields and event types, so a reader should ignore those that it does not know.
package live

import (
	"encoding/json"
	"time"
)

// The API's group and version.
const (
	Group   = "live.parley.dev"
	Version = "v1alpha1"
)

// Turn is the whole result of a turn, or how far it has come.
type Turn struct {
	Name string `json:"name"`
	// Phase and StopReason have the values of a session's status.
	Phase      string   `json:"phase"`
	StopReason string   `json:"stopReason,omitempty"`
	Message    string   `json:"message,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	Prompt     string   `json:"prompt,omitempty"`
	Agent      string   `json:"agent,omitempty"`
	Provider   string   `json:"provider,omitempty"`
	Output     string   `json:"output,omitempty"`
	// By is the turn's author, and CancelledBy the user who cancelled it. Each is empty if it is not known.
	By          string `json:"by,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	// Attachments came with the prompt.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Joined is the turn that this steer became a part of. Output is then that turn's.
	Joined string `json:"joined,omitempty"`
	// Wait is set in the phase AwaitingCaller.
	Wait *CallerWait `json:"wait,omitempty"`
	// StructuredOutput is the object in the answer, for a turn that has an output schema.
	StructuredOutput json.RawMessage `json:"structuredOutput,omitempty"`
	// Files is what the turn changed in the workspace, and FilesTruncated says that there may be more.
	Files          []FileChange `json:"files,omitempty"`
	FilesTruncated bool         `json:"filesTruncated,omitempty"`
	Usage          Usage        `json:"usage"`
	StartedAt      time.Time    `json:"startedAt,omitzero"`
	FinishedAt     time.Time    `json:"finishedAt,omitzero"`
}

// Completed reports whether the turn ended with the model's final answer.
func (t *Turn) Completed() bool { return t.Phase == "Completed" }

// FileChange is one file that a turn changed.
type FileChange struct {
	Path string `json:"path"`
	// Change is Created, Modified or Deleted.
	Change string `json:"change"`
	// Diff is a unified diff. Where there is none, NoDiff says why.
	Diff   string `json:"diff,omitempty"`
	NoDiff string `json:"noDiff,omitempty"`
}

// Usage is what a turn or a session has spent.
type Usage struct {
	InputTokens       int64 `json:"inputTokens"`
	CachedInputTokens int64 `json:"cachedInputTokens,omitempty"`
	OutputTokens      int64 `json:"outputTokens"`
	TotalTokens       int64 `json:"totalTokens"`
	ModelCalls        int64 `json:"modelCalls"`
	ToolCalls         int64 `json:"toolCalls,omitempty"`
	// Cost is an exact decimal.
	Cost      string `json:"cost"`
	Estimated bool   `json:"estimated,omitempty"`
}

// Transcript is one page of a conversation, as it was said and not as it was shortened for a model.
type Transcript struct {
	Messages []Message `json:"messages"`
	// Next is the value of "after" for the next page, or 0 on the last.
	Next int64 `json:"next,omitempty"`
}

// Role says who a message is from.
type Role string

// The values of Role. Guidance is a message that Parley itself sent to the model.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
	RoleGuidance  Role = "guidance"
)

// Message is one entry of a transcript.
type Message struct {
	// Seq is the number of the event that added it.
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Turn string    `json:"turn"`
	Role Role      `json:"role"`
	// Lineage identifies the message through every change, and Revision counts the changes that made it:
	// one for each delta, and one for its final form.
	Lineage  string `json:"lineage,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	Text     string `json:"text,omitempty"`
	// By is the author of a user's message, if that is known.
	By string `json:"by,omitempty"`
	// Attachments belong to a user's message or to a tool's result.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Steer names the turn whose prompt this user's message is, if that turn joined this one.
	Steer string `json:"steer,omitempty"`
	// Reasoning and Calls belong to an assistant's message.
	Reasoning string     `json:"reasoning,omitempty"`
	Calls     []ToolCall `json:"calls,omitempty"`
	// The rest belongs to a tool's result. Plugin is the one that blocked the call, or that answered it.
	Tool    string `json:"tool,omitempty"`
	Plugin  string `json:"plugin,omitempty"`
	Blocked bool   `json:"blocked,omitempty"`
	CallID  string `json:"callID,omitempty"`
	IsError bool   `json:"isError,omitempty"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// NativeName is a CLI harness's own name for the tool. Name is then that of Parley's tool for the same
	// job, if there is one, and Input is in the CLI's form.
	NativeName string `json:"nativeName,omitempty"`
	// Input is a JSON object.
	Input json.RawMessage `json:"input,omitempty"`
}

// Summary counts what a session's journal holds.
type Summary struct {
	Turns int64 `json:"turns"`
	// Plugins are those that the latest turn began with.
	Plugins []Plugin `json:"plugins,omitempty"`
	// Events counts the log's events by type, and Messages the transcripts' by role, children's included.
	Events   map[EventType]int64 `json:"events"`
	Messages map[Role]int64      `json:"messages"`
	// Mutations counts the changes to messages: assistant_delta_append, assistant_finalize,
	// tool_delta_append, tool_finalize_replace and snip_tombstone.
	Mutations        map[string]int64 `json:"mutations"`
	ContextReduction ContextReduction `json:"contextReduction"`
	Lineage          Lineage          `json:"lineage"`
	// Delegates are the 32 children that ended last, oldest first.
	Delegates     []Delegate    `json:"delegates,omitempty"`
	Orchestration Orchestration `json:"orchestration"`
	Store         Store         `json:"store"`
}

// Plugin is the metadata from a plugin's manifest.
type Plugin struct {
	Name        string   `json:"name"`
	Version     string   `json:"version,omitempty"`
	Description string   `json:"description,omitempty"`
	Tools       []string `json:"tools,omitempty"`
}

// ContextReduction says how the model's view of the conversation has been shortened.
type ContextReduction struct {
	SnippedMessages      int64 `json:"snippedMessages"`
	CompactionBoundaries int64 `json:"compactionBoundaries"`
	CompactedLineages    int64 `json:"compactedLineages"`
}

// Lineage counts the messages that a model has had in its view, summaries and children's messages included.
type Lineage struct {
	Seen      int64 `json:"seen"`
	Compacted int64 `json:"compacted"`
	// HighestSourceRevision is the highest revision of a message that a summary replaced.
	HighestSourceRevision int64 `json:"highestSourceRevision"`
}

// Orchestration counts what was delegated.
type Orchestration struct {
	// Groups counts the calls to delegate_agent by how they ended, and ChildStopReasons their subtasks.
	Groups           map[string]int64 `json:"groups,omitempty"`
	ChildStopReasons map[string]int64 `json:"childStopReasons,omitempty"`
	// Children counts each child once, and ResumedChildren each time that one was resumed.
	Children        int64 `json:"children"`
	ResumedChildren int64 `json:"resumedChildren"`
}

// Store is the size of the journal.
type Store struct {
	Messages    int64 `json:"messages"`
	Entries     int64 `json:"entries"`
	Compactions int64 `json:"compactions"`
}

// Directory is the listing of a folder of the workspace.
type Directory struct {
	// Entries are in order of name, and Truncated says that there were more than 100,000, or than fit in 60 MiB.
	Entries   []File `json:"entries"`
	Truncated bool   `json:"truncated,omitempty"`
}

// FileType is the kind of an entry of a folder.
type FileType string

// The values of FileType.
const (
	TypeFile      FileType = "File"
	TypeDirectory FileType = "Directory"
	TypeSymlink   FileType = "Symlink"
	TypeOther     FileType = "Other"
)

// File is an entry of a folder.
type File struct {
	Name string `json:"name"`
	// EscapedName is the name percent-encoded, as a URL takes it. It is set only if the name is not UTF-8, which
	// JSON cannot hold. The Go client then puts the exact bytes in Name.
	EscapedName string   `json:"escapedName,omitempty"`
	Type        FileType `json:"type"`
	Size        int64    `json:"size,omitempty"`
	Executable  bool     `json:"executable,omitempty"`
	// Mode is the permission bits in octal, such as 0644.
	Mode     string    `json:"mode,omitempty"`
	Modified time.Time `json:"modified"`
	// Target is what a link points to. EscapedTarget is its percent-encoded form, set only if it is not UTF-8.
	Target        string `json:"target,omitempty"`
	EscapedTarget string `json:"escapedTarget,omitempty"`
}
