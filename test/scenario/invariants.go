package scenario

import (
	"fmt"
	"slices"

	"github.com/shopspring/decimal"
	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
)

// rules collects the invariants that do not hold.
type rules []string

func (r *rules) must(holds bool, rule string) {
	if !holds {
		*r = append(*r, rule)
	}
}

func implies(a, b bool) bool { return !a || b }

// Broken returns the invariants of status that a session breaks, given an earlier version of it.
func Broken(before, after *v1alpha1.AgentSession) []string {
	if after.Status.ObservedGeneration == 0 {
		return nil
	}
	var r rules
	r.conditions(after)
	r.turns(&after.Status)
	r.approvals(&after.Status)
	r.provider(&after.Status)
	r.hibernation(&after.Status)
	if after.Private() {
		r.privacy(&after.Status)
	}
	if before.UID == after.UID {
		r.transition(&before.Status, &after.Status)
		r.hibernationStep(before, after)
	}
	return r
}

func (r *rules) conditions(session *v1alpha1.AgentSession) {
	status := &session.Status
	is := func(conditionType string) bool { return meta.IsStatusConditionTrue(status.Conditions, conditionType) }
	r.must(status.ObservedGeneration <= session.Generation, "status is not ahead of the spec")
	conditions := 7
	if is(v1alpha1.ConditionUnconfined) {
		conditions++
	}
	if meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHibernated) != nil {
		conditions++
	}
	r.must(len(status.Conditions) == conditions, "every condition is present")
	for _, condition := range status.Conditions {
		r.must(condition.ObservedGeneration == status.ObservedGeneration, "every condition is of the observed generation")
		r.must(implies(condition.Type == v1alpha1.ConditionStalled && is(condition.Type), condition.Message != ""), "a stall has a message")
	}
	r.must(!is(v1alpha1.ConditionStalled) || !is(v1alpha1.ConditionReady), "a stalled session is not ready")
	r.must(implies(is(v1alpha1.ConditionSucceeded), is(v1alpha1.ConditionIdle)), "Succeeded implies Idle")
	r.must(implies(is(v1alpha1.ConditionIdle), !slices.ContainsFunc(status.Turns, unfinished)), "an idle session has no unfinished turn")
	r.must(implies(status.Phase == v1alpha1.SessionIdle || status.Phase == v1alpha1.SessionClosed, is(v1alpha1.ConditionIdle)),
		"the phases Idle and Closed imply Idle")
	if status.ObservedGeneration != session.Generation {
		return
	}
	r.must(implies(is(v1alpha1.ConditionAgentBound), status.Agent != nil && status.Agent.Name == session.Spec.AgentRef.Name),
		"AgentBound means the spec's agent")
	for _, turn := range session.Spec.Turns {
		entry := status.Turn(turn.Name)
		r.must(implies(is(v1alpha1.ConditionIdle), entry != nil), "Idle means that every turn in the spec is listed")
		r.must(implies(is(v1alpha1.ConditionSucceeded), entry != nil && entry.Phase == v1alpha1.TurnCompleted),
			"Succeeded means that every turn in the spec completed")
	}
}

func unfinished(turn v1alpha1.TurnStatus) bool { return !turn.Phase.Finished() }

func (r *rules) turns(status *v1alpha1.AgentSessionStatus) {
	running, text, queued := 0, 0, false
	for _, turn := range status.Turns {
		// A steer that has joined a turn is a part of that one.
		if turn.Joined == "" && turn.Phase.InProgress() {
			running++
			r.must(!queued, "turns run in order")
		}
		queued = queued || turn.Phase == v1alpha1.TurnQueued
		text += len(turn.Output) + len(turn.Message)
		for _, warning := range turn.Warnings {
			text += len(warning)
		}
		paths := map[string]bool{}
		for _, file := range turn.Files {
			text, paths[file.Path] = text+len(file.Path), true
		}
		r.must(len(paths) == len(turn.Files), "a file is listed once")
		r.must(implies(len(turn.Files) > 0, turn.Phase.Finished()), "only a finished turn lists files")
		r.must(turn.Phase.Finished() == (turn.StopReason != ""), "a turn has a stop reason when it has finished")
		r.must((turn.Phase == v1alpha1.TurnCompleted) == (turn.StopReason == v1alpha1.StopDone), "only Done is Completed")
		r.must(implies(turn.Phase.Finished() && turn.Phase != v1alpha1.TurnCompleted, turn.Message != "" || turn.MessageTruncated),
			"a turn that did not complete says why")
		r.must(len(turn.Output) <= 16<<10, "one output is at most 16 KiB")
	}
	for _, pending := range status.PendingApprovals {
		text += len(pending.Input)
	}
	r.must(running <= 1, "one turn runs at a time")
	r.must(implies(status.Phase == v1alpha1.SessionRunning, running == 1), "a running session has a running turn")
	r.must(implies(running > 0, status.JournalID != ""), "no turn runs before the journal is recorded")
	r.must(text <= 64<<10, "all text is at most 64 KiB")
}

func (r *rules) approvals(status *v1alpha1.AgentSessionStatus) {
	for _, turn := range status.Turns {
		asks := slices.ContainsFunc(status.PendingApprovals, func(pending v1alpha1.PendingApproval) bool { return pending.Turn == turn.Name })
		r.must(asks == (turn.Phase == v1alpha1.TurnAwaitingApproval), "a turn awaits approval when it has a pending call")
		r.must((turn.CallerDeadline != nil) == (turn.Phase == v1alpha1.TurnAwaitingCaller), "a turn that awaits its caller has a deadline")
	}
	for _, pending := range status.PendingApprovals {
		r.must(status.Turn(pending.Turn) != nil, "a pending call is of a listed turn")
	}
	r.must(status.Phase == v1alpha1.SessionSuspended ||
		(status.Phase == v1alpha1.SessionAwaitingApproval) == (len(status.PendingApprovals) > 0),
		"a session that is not suspended awaits approval when it has a pending call")
}

func (r *rules) privacy(status *v1alpha1.AgentSessionStatus) {
	for _, turn := range status.Turns {
		r.must(turn.Output == "" && turn.StructuredOutput == nil && turn.PromptDigest == "" && len(turn.Files)+len(turn.Warnings) == 0,
			"a private session's turn has no output, digest, file or warning")
	}
	for _, pending := range status.PendingApprovals {
		r.must(pending.Input == "" && pending.Delegate == "", "a private session's pending call has no input and no child's label")
	}
}

func (r *rules) provider(status *v1alpha1.AgentSessionStatus) {
	if b := status.Breaker; b != nil {
		r.must((b.State == v1alpha1.BreakerOpen) == (b.Threshold > 0 && b.StaleStreak >= b.Threshold), "the breaker is open from its threshold")
		r.must(implies(b.State == v1alpha1.BreakerOpen, meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionProviderAvailable)),
			"an open breaker leaves no provider available")
	}
	if active := status.Provider; active != nil {
		at := slices.IndexFunc(status.Providers, func(p v1alpha1.ProviderStatus) bool { return p.Name == active.Name })
		r.must(at >= 0 && active.Fallback == (at > 0), "the provider is in the chain, and a fallback unless it is first")
	}
	if usage := status.Usage; usage != nil {
		r.must(usage.TotalTokens == usage.InputTokens+usage.OutputTokens, "the tokens add up")
	}
}

func (r *rules) transition(before, after *v1alpha1.AgentSessionStatus) {
	r.must(before.JournalID == "" || before.JournalID == after.JournalID, "the journal is never another")
	r.must(before.JournalSequence <= after.JournalSequence && before.TurnCount <= after.TurnCount, "the journal never shrinks")
	r.must(before.ObservedGeneration <= after.ObservedGeneration, "the observed generation never goes back")
	stops := before.Phase != after.Phase && (after.Phase == v1alpha1.SessionSuspended || after.Phase == v1alpha1.SessionClosed)
	r.must(implies(stops, after.PodName == ""), "a session has no pod when it becomes suspended or closed")
	r.must(implies(before.Phase == v1alpha1.SessionClosed, after.Phase == v1alpha1.SessionClosed), "a closed session stays closed")
	if was, is := before.Usage, after.Usage; was != nil {
		r.must(is != nil && was.TotalTokens <= is.TotalTokens &&
			decimal.RequireFromString(was.Cost).LessThanOrEqual(decimal.RequireFromString(is.Cost)), "usage never falls")
	}
	for _, was := range before.PendingApprovals {
		r.must(!slices.ContainsFunc(after.PendingApprovals, func(is v1alpha1.PendingApproval) bool {
			return is.ID == was.ID && (is.Turn != was.Turn || is.Tool != was.Tool || !is.Deadline.Equal(&was.Deadline))
		}), "an id stands for one call")
	}
	for _, was := range before.Turns {
		is := after.Turn(was.Name)
		r.must(is != nil || was.Phase.Finished() || after.TurnCount > 10, fmt.Sprintf("an accepted turn is not lost (%s)", was.Name))
		// The entry of a reused name is a refusal with no time, which stands in for the real one.
		if is != nil && was.FinishedAt != nil && is.FinishedAt != nil || is != nil && was.Phase == v1alpha1.TurnCompleted && unfinished(*is) {
			r.must(is.StopReason == was.StopReason, fmt.Sprintf("a finished turn never changes (%s)", was.Name))
		}
	}
}
