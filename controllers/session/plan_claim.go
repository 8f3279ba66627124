package session

import (
	corev1 "k8s.io/api/core/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/manager/mover"
	"parley.dev/parley/internal/protocol/link"
)

// claimPlan says where a session that has no claim gets one. The zero value is nowhere.
type claimPlan struct {
	create bool
	// pool is the Agent whose warm pool is tried first, or nil.
	pool *v1alpha1.Agent
}

// planClaim takes a binding as proof that the claim is within the storage limits. A close, or a pod that is already
// there, asks for a claim without one.
func planClaim(seen observation, pod podPlan, bindable bool, found *findings) claimPlan {
	session := seen.session
	wanted := pod.start || seen.pod != nil && !pod.stop
	if seen.claim != nil || ephemeral(session) || claimMustExist(session) || inBucket(&session.Status) || !wanted {
		return claimPlan{}
	}
	agent := seen.agents[session.Spec.AgentRef.Name]
	if !bindable {
		problem := checkStorage(session, agent)
		if problem != nil {
			found.block(problem)
		}
		return claimPlan{create: problem == nil}
	}
	// A pool's pod is sent the binding at once, and a binding must come with its store.
	hasPool := agent.Spec.WarmPool.Size > 0 && agent.DeletionTimestamp == nil && seen.stores[binding.Store(agent, session)].err == nil
	if hasPool && needsClaim(session) && seen.pod == nil {
		return claimPlan{create: true, pool: agent}
	}
	return claimPlan{create: true}
}

// checkStorage allows a session that has no Agent the default size, and any session the size that it had before it hibernated.
func checkStorage(session *v1alpha1.AgentSession, agent *v1alpha1.Agent) *link.Problem {
	if had := children.HadSize(session); had.Cmp(children.Size(session)) >= 0 {
		return nil
	}
	if agent != nil {
		return binding.CheckStorage(agent.Spec.Limits.Session.Storage, &session.Spec)
	}
	if size := children.Size(session); size.Cmp(children.DefaultSize()) > 0 {
		return link.Problemf(v1alpha1.ReasonAgentNotFound,
			"There is no Agent %q to allow a volume of %s. Create it, or change spec.agentRef.", session.Spec.AgentRef.Name, &size)
	}
	return binding.CheckStorage(nil, &session.Spec)
}

// lostClaim returns a problem if the claim that holds the session's data is gone, or is going.
func lostClaim(seen observation) *link.Problem {
	session, claim := seen.session, seen.claim
	var how string
	switch {
	case ephemeral(session):
		return nil
	case claim == nil && claimMustExist(session):
		how = "does not exist"
	case claim == nil || emptyClaimGoing(session, claim):
		return nil
	case claim.DeletionTimestamp != nil:
		how = "is being deleted"
	case claim.Status.Phase == corev1.ClaimLost:
		how = "has lost its volume"
	default:
		return nil
	}
	name := children.Name(session)
	if session.Status.JournalID == "" {
		return link.Problemf(v1alpha1.ReasonClaimNotFound,
			"The claim %q in spec.storage.existingClaimName %s. Restore it, or create a session that names another.", name, how)
	}
	advice := link.LostAdvice
	if seen.hasBucket {
		advice += " " + mover.NewerSnapshotAdvice
	}
	return link.Problemf(v1alpha1.ReasonJournalLost, "The session's claim %q %s. %s", name, how, advice)
}

func emptyClaimGoing(session *v1alpha1.AgentSession, claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && claim.DeletionTimestamp != nil && !claimMustExist(session)
}
