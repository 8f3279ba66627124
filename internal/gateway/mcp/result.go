package mcp

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

type status string

const (
	statusCompleted status = "completed"
	statusFailed    status = "failed"
	statusCancelled status = "cancelled"

	statusStarting         status = "starting"
	statusQueued           status = "queued"
	statusWorking          status = "working"
	statusAwaitingApproval status = "awaiting_approval"
	statusSuspended        status = "suspended"
	statusUnknown          status = "unknown"

	askAgain = "Call " + resultTool + " with this session_id and turn_id to wait for it, or " + cancelTool + " to stop it."
)

// result is the structured content of every tool.
type result struct {
	Status     status `json:"status" jsonschema:"completed, failed and cancelled are final. For any other, the message says what to do."`
	SessionID  string `json:"session_id" jsonschema:"Give it with a later task to continue the session."`
	TurnID     string `json:"turn_id" jsonschema:"The task, within its session."`
	Answer     string `json:"answer,omitempty" jsonschema:"The agent's answer. Unless the task completed, it is partial."`
	StopReason string `json:"stop_reason,omitempty" jsonschema:"Why the task ended without completing, such as BudgetExceeded."`
	Message    string `json:"message,omitempty" jsonschema:"The cause of a failure, or what to do next."`
	RequestID  string `json:"request_id,omitempty" jsonschema:"With the status starting, the request_id to repeat the call with."`

	isError bool
}

// text has the answer last, so that nothing in it can pass for the gateway's own words.
func (r *result) text() string {
	text := fmt.Sprintf("status: %s\nsession_id: %s\nturn_id: %s\n", r.Status, r.SessionID, r.TurnID)
	if r.Message != "" {
		text += r.Message + "\n"
	}
	if r.Answer != "" {
		return text + "\n" + r.Answer
	}
	return strings.TrimSuffix(text, "\n")
}

func startingResult(session, turn, requestID, progress string) *result {
	return &result{
		Status: statusStarting, SessionID: session, TurnID: turn, RequestID: requestID,
		Message: strings.TrimSpace(fmt.Sprintf("The session is still starting, and may not have the task yet. "+
			"Repeat this call with the same prompt and the request_id %q. The task then runs only once. %s", requestID, progress)),
	}
}

func (r *result) ended(turn *live.Turn) *result {
	r.Status, r.Answer = statusCompleted, turn.Output
	if turn.Completed() {
		return r
	}
	r.Status, r.StopReason, r.isError = statusFailed, turn.StopReason, true
	if turn.Phase == string(v1alpha1.TurnCancelled) {
		r.Status = statusCancelled
	}
	r.Message = strings.TrimSuffix(fmt.Sprintf("The task ended with %s: %s", turn.StopReason, turn.Message), ": ")
	return r
}

// lost is for a task that could not be followed.
func (r *result) lost(cause error) *result {
	r.Status, r.isError = statusUnknown, true
	r.Message = fmt.Sprintf("The task could not be followed: %v", cause)
	if !errors.Is(cause, client.ErrNotFound) {
		r.Message += "\nIt may still run. " + askAgain
	}
	return r
}

// unfinished leaves out an approval's id and the command that decides it, because the reader is a model that may have a shell.
func (r *result) unfinished(session *v1alpha1.AgentSession) *result {
	r.Status = statusOf(session, r.TurnID)
	switch r.Status {
	case statusAwaitingApproval:
		r.Message = fmt.Sprintf("The agent waits for a person to allow or deny its call of %s. That decision is not yours to make: "+
			"tell the user, who can see the call in Parley's console.", session.Status.PendingApprovals[0].Tool)
	case statusSuspended:
		r.Message = "The session is suspended. The task goes on when a person resumes it."
	default:
		r.Message = strings.TrimSpace("The task has no answer yet. " + client.WakeProgress(session))
	}
	// A result that never changed would end a calling Agent's turn as Repeating.
	r.Message += fmt.Sprintf(" The time is %s. %s", time.Now().UTC().Format(time.RFC3339), askAgain)
	return r
}

// statusOf is for a turn whose answer is not at hand. A call that waits for approval also holds up the turns behind its own.
func statusOf(session *v1alpha1.AgentSession, turn string) status {
	switch listed := session.Status.Turn(turn); {
	case session.Spec.Suspend:
		return statusSuspended
	case listed != nil && listed.Phase.Finished():
		return statusWorking
	case len(session.Status.PendingApprovals) > 0:
		return statusAwaitingApproval
	case listed != nil && listed.Phase == v1alpha1.TurnQueued:
		return statusQueued
	}
	return statusWorking
}
