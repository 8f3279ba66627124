package link

import (
	"encoding/json"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

// Observed is all that a runner reports.
type Observed struct {
	Stamp Stamp `json:"stamp"`
	// Busy is true while a turn or a flush runs in this process. A pod that is not busy, in a mode that starts no
	// turn, is quiet and may be removed.
	Busy    bool     `json:"busy,omitempty"`
	Problem *Problem `json:"problem,omitempty"`
	// Progress is nil unless a binding is being prepared. It is no fault, and passes by itself.
	Progress *Problem `json:"progress,omitempty"`
	// GrantRequest is nil unless the runner holds a grant of a budget, or waits for one.
	GrantRequest *GrantRequest `json:"grantRequest,omitempty"`
	// Journal is nil while the journal cannot be read, or is not the session's.
	Journal *Summary `json:"journal,omitempty"`
}

// Summary is the part of the journal's state that status shows.
type Summary struct {
	ID           string             `json:"id"`
	Seq          int64              `json:"seq"`
	Binding      *Identity          `json:"binding,omitempty"`
	Chain        Chain              `json:"chain"`
	BreakerReset string             `json:"breakerReset,omitempty"`
	Usage        conversation.Usage `json:"usage,omitzero"`
	TurnCount    int64              `json:"turnCount,omitempty"`
	LastActivity time.Time          `json:"lastActivity,omitzero"`
	Checkout     *Checkout          `json:"checkout,omitempty"`
	// PullRequests has the latest that the session opened in the checkout's repository, oldest first.
	PullRequests []int64 `json:"pullRequests,omitempty"`
	VolumeFull   bool    `json:"volumeFull,omitempty"`
	// VolumeUse says what fills a full volume.
	VolumeUse VolumeUse `json:"volumeUse,omitzero"`
	// Turns are those in the inbox or unfinished, and the RecentTurns latest others, oldest first.
	Turns   []TurnSummary `json:"turns,omitempty"`
	Notices []Notice      `json:"notices,omitempty"`
	// Outbox holds the writes that the manager has yet to store, oldest first.
	Outbox []QueuedWrite `json:"outbox,omitempty"`
	// Undelivered names the agents whose webhooks have undelivered writes.
	Undelivered []string `json:"owed,omitempty"`
	// Measures are those that follow Desired.JournalSeq.
	Measures []Measure `json:"measures,omitempty"`
}

// TurnSummary is the state of one turn.
type TurnSummary struct {
	Name            string                  `json:"name"`
	PromptDigest    string                  `json:"promptDigest,omitempty"`
	Agent           string                  `json:"agent,omitempty"`
	Provider        string                  `json:"provider,omitempty"`
	Reason          conversation.StopReason `json:"reason,omitempty"`
	Message         string                  `json:"message,omitempty"`
	Warnings        []string                `json:"warnings,omitempty"`
	Output          string                  `json:"output,omitempty"`
	Structured      json.RawMessage         `json:"structured,omitempty"`
	OutputTruncated bool                    `json:"outputTruncated,omitempty"`
	Usage           conversation.Usage      `json:"usage,omitzero"`
	StartedAt       time.Time               `json:"startedAt,omitzero"`
	FinishedAt      time.Time               `json:"finishedAt,omitzero"`
	By              string                  `json:"by,omitempty"`
	Posted          bool                    `json:"posted,omitempty"`
	// Joined is the turn that this steer became a part of.
	Joined string `json:"joined,omitempty"`
	// Awaiting is nil unless the turn waits for a decision.
	Awaiting *PendingApproval `json:"awaiting,omitempty"`
	// CallerDeadline is zero unless the turn waits for its caller's results.
	CallerDeadline time.Time `json:"callerDeadline,omitzero"`
	// Changed has no diffs.
	Changed ChangedFiles `json:"changed,omitzero"`
}

// PendingApproval is a call that waits for a decision.
type PendingApproval struct {
	ID             string    `json:"id"`
	Tool           string    `json:"tool"`
	Input          string    `json:"input,omitempty"`
	InputTruncated bool      `json:"inputTruncated,omitempty"`
	Deadline       time.Time `json:"deadline"`
	// Delegate is the label of the child that made the call, if one did.
	Delegate string `json:"delegate,omitempty"`
}

// ChangedFiles is the start of the list of files that a turn changed.
type ChangedFiles struct {
	Files []live.FileChange `json:"files"`
	// Truncated says that there were more.
	Truncated bool `json:"truncated,omitempty"`
}

// Checkout is the commit of the repository that the workspace was last brought to.
type Checkout struct {
	Repository string `json:"repository"`
	Revision   string `json:"revision,omitempty"`
	Commit     string `json:"commit"`
}

// VolumeUse says what fills a volume, in bytes.
type VolumeUse struct {
	Journal int64 `json:"journal"`
	// Files is all else on the file system: the workspace, the agents' homes and, on a shared disk, what others keep.
	Files int64 `json:"files"`
}

// Notice is an event that people should hear of, in their words. The manager turns each into a
// Kubernetes Event, even one that came and went between two of its looks at the session.
type Notice struct {
	Seq     int64  `json:"seq"`
	Warning bool   `json:"warning,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}
