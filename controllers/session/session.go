package session

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

// This file answers questions about one AgentSession, from its spec and status alone.

// forJournal reports whether the spec holds something that the journal does not have yet.
func forJournal(session *v1alpha1.AgentSession) bool {
	spec, status := &session.Spec, &session.Status
	if spec.BreakerReset != "" && status.Breaker != nil && status.Breaker.LastReset != spec.BreakerReset {
		return true
	}
	return slices.ContainsFunc(spec.Turns, func(turn v1alpha1.Turn) bool {
		entry := status.Turn(turn.Name)
		return entry == nil || turn.Cancel && !entry.Phase.Finished()
	})
}

func unfinished(status *v1alpha1.AgentSessionStatus) bool {
	return slices.ContainsFunc(status.Turns, func(turn v1alpha1.TurnStatus) bool { return !turn.Phase.Finished() })
}

// closed includes an Ephemeral session that has idled, whose spec the manager does not edit.
func closed(session *v1alpha1.AgentSession) bool {
	return session.Spec.Closed || session.Status.Phase == v1alpha1.SessionClosed
}

func ephemeral(session *v1alpha1.AgentSession) bool {
	return session.Spec.Storage.Type == v1alpha1.StorageEphemeral
}

// boundToPod reports whether the session has a history that would go with its pod.
func boundToPod(session *v1alpha1.AgentSession) bool {
	return ephemeral(session) && session.Status.JournalID != ""
}

// switchPending reports whether the spec names another agent or model than the session has. An edit
// to the Agent itself is no switch: it can wait until the session is next awake.
func switchPending(session *v1alpha1.AgentSession) bool {
	bound := session.Status.Agent
	return bound == nil || bound.Name != session.Spec.AgentRef.Name || !slices.Equal(bound.Providers, session.Spec.Providers)
}

// switches reports whether a binding has another agent, other providers or another store than the session.
func switches(b *link.Binding, status *v1alpha1.AgentSessionStatus) bool {
	bound := status.Agent
	return b != nil && bound != nil &&
		(b.Identity.Agent != bound.Name || !slices.Equal(b.Identity.Providers, bound.Providers) || b.Identity.Memory != memoryOf(status).Name)
}

// runningTurn returns the turn that has started and not finished, or nil.
func runningTurn(status *v1alpha1.AgentSessionStatus) *v1alpha1.TurnStatus {
	if at := slices.IndexFunc(status.Turns, func(turn v1alpha1.TurnStatus) bool { return turn.Phase.InProgress() }); at >= 0 {
		return &status.Turns[at]
	}
	return nil
}

// callerDeadline is zero unless a turn waits for the results of its caller's tools.
func callerDeadline(status *v1alpha1.AgentSessionStatus) deadline {
	if turn := runningTurn(status); turn != nil && turn.CallerDeadline != nil {
		return deadline{turn.CallerDeadline.Time}
	}
	return deadline{}
}

// needsClaim reports whether a session is still to be given a claim of its own.
func needsClaim(session *v1alpha1.AgentSession) bool {
	return session.Status.ClaimName == "" && !ephemeral(session) && !hasData(session) && session.Spec.Storage.ExistingSnapshot == ""
}

func hasData(session *v1alpha1.AgentSession) bool {
	return session.Status.JournalID != "" || session.Spec.Storage.ExistingClaimName != ""
}

// claimMustExist reports whether a new claim would be wrong: an empty volume would run every turn in the spec again.
func claimMustExist(session *v1alpha1.AgentSession) bool {
	return hasData(session) && session.Status.Snapshot() == nil
}

func waking(status *v1alpha1.AgentSessionStatus) bool {
	return status.HibernationState() == v1alpha1.HibernationWaking
}

// inBucket reports whether a session has a snapshot, and no volume that it will use.
func inBucket(status *v1alpha1.AgentSessionStatus) bool {
	return status.Snapshot() != nil && !waking(status)
}

// memoryOf returns a copy of a status's memory, which is zero if it has none.
func memoryOf(status *v1alpha1.AgentSessionStatus) v1alpha1.MemoryStatus {
	return ptr.Deref(status.Memory, v1alpha1.MemoryStatus{})
}

// decided reports whether the spec has a decision on a call.
func decided(session *v1alpha1.AgentSession, id string) bool {
	return slices.ContainsFunc(session.Spec.Approvals, func(approval v1alpha1.Approval) bool { return approval.ID == id })
}

// answered reports whether status says that the decision on a call came before its deadline.
func answered(status *v1alpha1.AgentSessionStatus, id string) bool {
	return slices.ContainsFunc(status.PendingApprovals, func(pending v1alpha1.PendingApproval) bool {
		return pending.ID == id && pending.Answered
	})
}

// stallOf returns nil unless the session is stalled.
func stallOf(status *v1alpha1.AgentSessionStatus) *metav1.Condition {
	if stall := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled); stall != nil && stall.Status == metav1.ConditionTrue {
		return stall
	}
	return nil
}

// stallReason is empty unless the session is stalled.
func stallReason(status *v1alpha1.AgentSessionStatus) string {
	return cmp.Or(stallOf(status), &metav1.Condition{}).Reason
}
