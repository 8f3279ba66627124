package conversation

import (
	"fmt"
	"slices"
)

// StopReason is why a turn ended. The values are those of the API.
type StopReason string

// The values of StopReason.
const (
	Done           StopReason = "Done"
	MaxToolCalls   StopReason = "MaxToolCalls"
	Timeout        StopReason = "Timeout"
	Cancelled      StopReason = "Cancelled"
	RuntimeError   StopReason = "RuntimeError"
	ProviderError  StopReason = "ProviderError"
	BreakerOpen    StopReason = "BreakerOpen"
	BudgetExceeded StopReason = "BudgetExceeded"
	OutputInvalid  StopReason = "OutputInvalid"
	Rejected       StopReason = "Rejected"
	Repeating      StopReason = "Repeating"
)

// The further reasons of a child, which no turn has.
const (
	MaxTurns StopReason = "MaxTurns"
	Skipped  StopReason = "Skipped"
)

// StopReasons are those that a turn may have.
var StopReasons = []StopReason{
	Done, MaxToolCalls, Timeout, Cancelled, RuntimeError, ProviderError, BreakerOpen, BudgetExceeded, OutputInvalid, Rejected, Repeating,
}

// Known reports whether the reason is among StopReasons.
func (r StopReason) Known() bool { return slices.Contains(StopReasons, r) }

// Phase returns the API's phase of a turn that has this reason, or none yet.
func (r StopReason) Phase(started, awaitsApproval, awaitsCaller bool) string {
	switch {
	case r == Done:
		return "Completed"
	case r == Cancelled:
		return "Cancelled"
	case r != "":
		return "Failed"
	case awaitsApproval:
		return "AwaitingApproval"
	case awaitsCaller:
		return "AwaitingCaller"
	case started:
		return "Running"
	}
	return "Queued"
}

// Failed reports whether the turn neither completed nor was cancelled.
func (r StopReason) Failed() bool { return r != Done && r != Cancelled }

// StopError ends a turn for a known reason. Any other error ends it with RuntimeError.
type StopError struct {
	Reason StopReason
	// Message gives the cause and the fix.
	Message string
	// By is the user who cancelled the turn, if that is known.
	By string
}

// Stop returns a StopError.
func Stop(reason StopReason, format string, args ...any) *StopError {
	return &StopError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (e *StopError) Error() string { return e.Message }
