package activity

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
)

const (
	maxNotices = 64
	// maxNoticeBytes is the most that a Kubernetes Event holds.
	maxNoticeBytes = 1024
)

// notice words the events that people should hear of.
func (f *Feed) notice(s *journal.State, e *journal.Event) {
	add := func(warning bool, reason, format string, args ...any) {
		message := clip.Ellipsis(fmt.Sprintf(format, args...), maxNoticeBytes)
		f.notices = append(f.notices[max(len(f.notices)+1-maxNotices, 0):],
			link.Notice{Seq: e.Seq, Warning: warning, Reason: reason, Message: message})
	}
	switch body := e.Body.(type) {
	case *journal.Attached:
		// What happened to an earlier session is not this one's news.
		f.notices = nil
	case *journal.Bound:
		to, primary := body.Identity, body.Chain.Providers[0]
		switch from := s.Binding; {
		case from != nil && from.Agent != to.Agent:
			add(false, "AgentSwitched", "Switched from agent %q to %q.", from.Agent, to.Agent)
		case from != nil && !slices.Equal(from.Providers, to.Providers):
			add(false, "ModelSwitched", "Switched to provider %q (%s).", primary.Name, primary.Model)
		default:
			add(false, "AgentBound", "Bound to agent %q, generation %d.", to.Agent, to.Generation)
		}
	case *journal.ChainChanged:
		noticeChain(add, s.Chain, body.Chain)
	case *journal.BreakerReset:
		if !s.Chain.Equal(s.Chain.Reset()) {
			add(false, "BreakerReset", "The breaker is closed and all cooldowns have ended.")
		}
	case *journal.CheckedOut:
		add(false, "CheckedOut", "Checked out %s of %s.", body.Commit, body.Repository)
	case *journal.TurnJoined:
		add(false, "TurnSteered", "Turn %q joined turn %q.", e.Turn, body.Turn)
	case *journal.TurnResumed:
		add(false, "TurnResumed", "Turn %q goes on.", e.Turn)
	case *journal.ApprovalRequested:
		// Events have more readers than sessions do, so the call's input is left out.
		if thread := s.Turn(e.Turn).ThreadOf(e.Thread); len(thread.Pending) > 0 {
			call := cmp.Or(body.Runs, thread.Pending[0].Name)
			if thread.Label != "" {
				call += fmt.Sprintf(" by its child %q", thread.Label)
			}
			add(false, "ApprovalRequested", "Turn %q waits for a decision on a call to %s, under the id %s, until %s.",
				e.Turn, call, body.ID, body.Deadline.Format(time.RFC3339))
		}
	case *journal.ApprovalDecided:
		reason := "ApprovalDenied"
		if body.Allowed {
			reason = "ApprovalGranted"
		}
		add(body.By == "", reason, "Call %s of turn %q %s", body.ID, e.Turn, body.Describe())
	case *journal.Warning:
		add(true, "TurnWarning", "Turn %q: %s", e.Turn, body.Message)
	case *journal.Alert:
		add(true, body.Reason, "%s", body.Message)
	case *journal.Compacted:
		add(false, "ContextCompacted", "In turn %q, a summary took the place of %d messages in the model's view.", e.Turn, len(body.Lineages))
	case *journal.TurnFinished:
		switch {
		case s.Turn(e.Turn).Joined != "":
		case body.Reason == conversation.Done:
			add(false, "TurnCompleted", "Turn %q completed.", e.Turn)
		case body.Reason == conversation.Cancelled:
			add(false, "TurnCancelled", "Turn %q was cancelled. %s", e.Turn, body.Message)
		default:
			add(true, "TurnFailed", "Turn %q ended with %s. %s", e.Turn, body.Reason, body.Message)
		}
	}
}

func noticeChain(add func(bool, string, string, ...any), from, to chain.State) {
	switch active := to.Providers[to.Active].Name; {
	case to.Active > from.Active:
		left := to.Providers[from.Active]
		add(true, "ProviderFallback", "Fell back from provider %q to %q. %s", left.Name, active, left.LastError)
	case to.Active < from.Active:
		add(false, "ProviderRestored", "Trying provider %q again.", active)
	case to.Open() && !from.Open():
		add(true, "BreakerOpened", "%s", to.Report().DescribeOpen())
	}
}
