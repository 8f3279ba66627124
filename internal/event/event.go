// Package event turns what an AgentTrigger's source delivers into work: whether to run, on which subject, and with what prompt.
// It does no I/O, so the plugin can show what the trigger program would do.
package event

import "time"

// Work is what one event asks of a trigger.
type Work struct {
	// ID identifies the event within its trigger. Work with the same ID runs once.
	ID string `json:"id"`
	// Subject says which session gets the turn. Work with no subject has a session of its own.
	Subject string `json:"subject,omitempty"`
	// Summary describes the event in a line, and may quote it.
	Summary string `json:"summary"`
	// Prompt is empty for work that only closes the subject's session.
	Prompt string `json:"prompt,omitempty"`
	// Close ends the subject's session, if there is one.
	Close bool `json:"close,omitempty"`
	// ContinueOnly skips the work if the subject has no open session.
	ContinueOnly bool `json:"continueOnly,omitempty"`
	// Revision replaces the template's workspace.revision.
	Revision string `json:"revision,omitempty"`
	// Burst is a key of which only the latest work that waits is run. Settle is how long the work waits for a later one.
	Burst  string        `json:"burst,omitempty"`
	Settle time.Duration `json:"settle,omitempty"`
	// Thread is the issue or the pull request that gets the outcome.
	Thread *Thread `json:"thread,omitempty"`
	// Unresolved is the payload of an event that could not be judged when it arrived, because the forge did not answer.
	// Such work has only an ID and a Summary besides, and waits until its source has resolved it.
	Unresolved []byte `json:"unresolved,omitempty"`
}

// Thread is an issue or a pull request of a trigger's repository.
type Thread struct {
	Number int64 `json:"number"`
	// PullRequest sends the work to the session that opened the pull request, if the trigger has one.
	PullRequest bool `json:"pullRequest,omitempty"`
}

// SkipError is the error for an event that is valid, and is not to run.
type SkipError struct {
	// Reason is one word, such as Filtered. Message explains it, and quotes none of the event's text.
	Reason, Message string
	// Summary is as that of Work.
	Summary string
}

func (s *SkipError) Error() string { return s.Message }
