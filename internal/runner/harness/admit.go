package harness

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// Ruling is the gate's verdict on one call.
type Ruling struct {
	tool.Verdict
	// Runs is the tool that the call would run.
	Runs string
	// GrantInput is set if an approval for the session is to cover other input than the call's own.
	GrantInput string
	// GoesAlong is nil unless the turn's caller runs the call. It reports whether the caller runs another too, with no approval.
	GoesAlong func(conversation.ToolCall) bool
}

// Admit reports whether the thread's first pending call may run now. If not, it has either recorded the call's refusal as
// its result, or asked an approver or the caller and returns ErrParked.
func (t Turn) Admit(kit *toolkit.Kit, call conversation.ToolCall) (admitted bool, err error) {
	tools := kit.Tools
	ruling := Ruling{Verdict: tools.Judge(t.Gate(), call), Runs: tools.Runs(call.Name)}
	if tools.ByCaller(call.Name) {
		ruling.GoesAlong = func(other conversation.ToolCall) bool {
			return tools.ByCaller(other.Name) && !kit.Blocks(other.Name) && tools.Judge(t.Gate(), other).Rule == tool.Allowed
		}
	}
	result, err := t.commit(call, func(state *journal.State) outcome { return t.decide(state, call, ruling) })
	return result == nil && err == nil, err
}

// Start is Admit for any pending call, and records in the same commit that an admitted call starts. None does while a
// steer waits. It returns the result of a call that is not to run: one that was refused, or that the caller has run.
func (t Turn) Start(call conversation.ToolCall, ruling Ruling) (*tool.Result, error) {
	return t.commit(call, func(state *journal.State) outcome {
		thread := state.Turn(t.Name).ThreadOf(t.Thread)
		if given := thread.CallerResult(call.ID); given != "" {
			return outcome{given: given}
		}
		approval := thread.Approval
		decisionFirst := approval != nil && approval.CallID == call.ID && (approval.Decision == nil || !approval.Decision.Allowed)
		if t.SteeredIn(state) && !decisionFirst && thread.Wait == nil {
			return outcome{refusal: NotRunForSteer}
		}
		decided := t.decide(state, call, ruling)
		if decided.refusal == "" && !decided.parked {
			decided.event = &journal.ToolStarted{CallID: call.ID}
		}
		return decided
	})
}

// outcome is what becomes of a call now. The zero value admits it.
type outcome struct {
	// refusal is why it may not run.
	refusal string
	// given is the caller's result.
	given  string
	parked bool
	event  journal.Body
}

// decide lets one call of a thread ask at a time. A call that has asked needs a decision, even if the gate has changed
// since. An allowed call must still pass the current gate.
func (t Turn) decide(state *journal.State, call conversation.ToolCall, ruling Ruling) outcome {
	turn := state.Turn(t.Name)
	switch approval := turn.ThreadOf(t.Thread).Approval; {
	case turn.Wait != nil, approval != nil && (approval.Decision == nil || approval.CallID != call.ID):
		return outcome{parked: true}
	case approval != nil && !approval.Decision.Allowed:
		return outcome{refusal: "the call was not run, because it " + approval.Decision.Describe()}
	case ruling.Rule == tool.Denied:
		return outcome{refusal: ruling.Why}
	case approval != nil && approval.Tool != ruling.Runs:
		return outcome{refusal: "the call was not run, because its name now stands for another tool than the one that was approved."}
	case ruling.Rule == tool.MustAsk && approval == nil && !state.Granted(turn, ruling.Runs, cmp.Or(ruling.GrantInput, call.Arguments)):
		return outcome{parked: true, event: &journal.ApprovalRequested{
			ID: newApprovalID(), CallID: call.ID, Runs: ruling.Runs, GrantInput: ruling.GrantInput, Deadline: deadline(t.ApprovalTimeout),
		}}
	case ruling.GoesAlong != nil:
		return outcome{parked: true, event: t.askCaller(turn, call, ruling)}
	}
	return outcome{}
}

func (t Turn) commit(call conversation.ToolCall, decide func(*journal.State) outcome) (result *tool.Result, err error) {
	var decided outcome
	err = t.Journal.Update(func(state *journal.State) []journal.Event {
		decided = decide(state)
		switch {
		case decided.refusal != "":
			result = new(tool.Failure("%s", decided.refusal))
			return t.For(&journal.ToolFinished{CallID: call.ID, Output: result.Output, IsError: true})
		case decided.given != "":
			result = &tool.Result{Output: decided.given}
			return t.For(&journal.ToolStarted{CallID: call.ID}, &journal.ToolFinished{CallID: call.ID, Output: decided.given})
		case decided.event != nil:
			return t.For(decided.event)
		}
		return nil
	})
	if err == nil && decided.parked {
		err = ErrParked
	}
	return result, err
}

// newApprovalID starts with a letter that keeps YAML from reading the id as a number.
func newApprovalID() string { return "a" + strings.ToLower(rand.Text()[:15]) }

// deadline rounds up to the whole seconds that status holds, so that manager and runner agree on it.
func deadline(timeout time.Duration) time.Time {
	return time.Now().UTC().Add(timeout + time.Second - 1).Truncate(time.Second)
}
