package harness

import (
	"crypto/rand"
	"strings"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

// Admit reports whether the thread's first pending call may run now. If not, it has either recorded the call's refusal as
// its result, or requested approval and returns ErrParked.
//
// A call that has requested approval needs a decision, even if the gate has changed since. An allowed call must still pass
// the current gate.
func (t Turn) Admit(tools tool.Set, call conversation.ToolCall) (admitted bool, err error) {
	verdict, parked := tools.Judge(t.Gate(), call), false
	refuse := func(why string) []journal.Event {
		return t.For(&journal.ToolFinished{CallID: call.ID, Output: tool.Failure("%s", why).Output, IsError: true})
	}
	err = t.Journal.Update(func(state *journal.State) []journal.Event {
		turn := state.Turn(t.Name)
		switch approval := turn.ThreadOf(t.Thread).Approval; {
		case approval != nil && approval.Decision == nil:
			parked = true
		case approval != nil && !approval.Decision.Allowed:
			return refuse("the call was not run, because it " + approval.Decision.Describe())
		case verdict.Rule == tool.Denied:
			return refuse(verdict.Why)
		case approval != nil && approval.Tool != tools.Runs(call.Name):
			return refuse("the call was not run, because its name now stands for another tool than the one that was approved.")
		case verdict.Rule == tool.MustAsk && approval == nil && !state.Granted(turn, tools.Runs(call.Name), call.Arguments):
			parked = true
			return t.For(&journal.ApprovalRequested{
				ID: newApprovalID(), CallID: call.ID, Runs: tools.Runs(call.Name), Deadline: deadline(t.ApprovalTimeout),
			})
		default:
			admitted = true
		}
		return nil
	})
	if err == nil && parked {
		return false, ErrParked
	}
	return admitted, err
}

// newApprovalID starts with a letter that keeps YAML from reading the id as a number.
func newApprovalID() string { return "a" + strings.ToLower(rand.Text()[:15]) }

// deadline rounds up to the whole seconds that status holds, so that manager and runner agree on it.
func deadline(timeout time.Duration) time.Time {
	return time.Now().UTC().Add(timeout + time.Second - 1).Truncate(time.Second)
}
