package plan

import (
	"cmp"
	"slices"
	"time"

	"parley.dev/parley/api/v1alpha1"
)

// conversationPause is how long a person who has sent a turn to a session may take over the next.
const conversationPause = 24 * time.Hour

// ExpiredRuns returns the runs to delete, and when the next one expires.
func ExpiredRuns(seen Observation) (expired []*Run, wake time.Time) {
	accepted, refused := 0, 0
	for _, run := range slices.Backward(seen.Runs) {
		count, limit := &accepted, MaxRuns
		if run.Status.Refused {
			count, limit = &refused, MaxRefused
		}
		*count++
		if !Done(run) {
			continue
		}
		expiry := cmp.Or(run.Status.FinishedAt, &run.CreationTimestamp).Add(Window)
		if *count > limit || !expiry.After(seen.Now) {
			expired = append(expired, run)
		} else {
			wake = Earliest(wake, expiry)
		}
	}
	return expired, wake
}

// ExpiredSessions returns the sessions to delete: the oldest, past keepSessions, of those that no event can continue.
// A session stays while a run or a report needs it, and while a person talks to it. wake is when such a talk is over.
func ExpiredSessions(seen Observation) (expired []*Session, wake time.Time) {
	needed := map[string]bool{}
	for _, run := range seen.Runs {
		if !Done(run) {
			needed[run.Status.Session] = true
		}
	}
	var ended []*Session
	for _, session := range seen.Sessions {
		// A session of its own that opened a pull request gets that request's events.
		opened := session.Status.Workspace != nil && len(session.Status.Workspace.PullRequests) > 0 && seen.Trigger.Spec.Forge != nil
		single := isSingle(seen.Trigger, session) && !opened
		if !closed(session) && !single || session.DeletionTimestamp != nil || needed[session.Name] || inUse(session) {
			continue
		}
		if until := lastUsed(session).Add(conversationPause); hasPerson(session) && until.After(seen.Now) {
			wake = Earliest(wake, until)
			continue
		}
		ended = append(ended, session)
	}
	slices.SortFunc(ended, func(a, b *Session) int { return cmp.Or(lastUsed(b).Compare(lastUsed(a)), cmp.Compare(a.Name, b.Name)) })
	keep := *cmp.Or(seen.Trigger.Spec.KeepSessions, new(int32(10)))
	return ended[min(int(keep), len(ended)):], wake
}

func lastUsed(session *Session) time.Time {
	return cmp.Or(session.Status.LastActivityAt, &session.CreationTimestamp).Time
}

// hasPerson reports whether the session is open, and has run a turn that the trigger did not send.
func hasPerson(session *Session) bool {
	author := v1alpha1.TriggerAuthor(session.Spec.Trigger.Name)
	return !closed(session) &&
		slices.ContainsFunc(session.Status.Turns, func(turn v1alpha1.TurnStatus) bool { return turn.StartedAt != nil && turn.By != author })
}

func inUse(session *Session) bool {
	if closed(session) {
		// It may still be writing its memory.
		return session.Status.Phase != v1alpha1.SessionClosed
	}
	author := v1alpha1.TriggerAuthor(session.Spec.Trigger.Name)
	running := func(turn v1alpha1.TurnStatus) bool { return !turn.Phase.Finished() && turn.By != author }
	unaccepted := func(turn v1alpha1.Turn) bool { return !turn.Cancel && session.Status.Turn(turn.Name) == nil }
	return slices.ContainsFunc(session.Status.Turns, running) || slices.ContainsFunc(session.Spec.Turns, unaccepted)
}
