package session

import (
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

// podPlan is what should become of a session's pod.
type podPlan struct {
	// mode is what the runner is asked to do, and bind whether it is sent the binding.
	mode link.Mode
	bind bool
	// start creates the pod if there is none.
	start bool
	// stop gives up the pod once it is quiet. replace removes it too, but for another.
	stop, replace bool
	// hold puts off a stop until the session's writes have been delivered.
	hold bool
	// leaving tells the runner why the pod is to go.
	leaving link.Departure
}

// removes reports whether the pod is to be deleted as soon as it is quiet.
func (p podPlan) removes() bool { return p.stop && !p.hold || p.replace }

// situation is all that a podPlan depends on besides the session.
type situation struct {
	// ended is true when the pod will never run again, and has not been deleted yet.
	hasPod, ended bool
	// claimLost is true when the claim that held the journal is gone.
	// emptyClaimGoing is true when a claim that holds nothing yet was deleted, and waits for the pod to go.
	claimLost, emptyClaimGoing bool
	// bindable is true when there is a binding to run on, and finishing when it is not the one asked for.
	bindable, finishing bool
	// wrongShape is true when the pod cannot hold the binding, and outdated when it has an older runner.
	wrongShape, outdated bool
	// timedOut is true when idleTimeout has passed since the last activity.
	timedOut bool
	// parked is true while a call waits, with no decision or result, and time left.
	parked bool
	// closing is true while a close waits for a pod to end the turn in progress.
	closing bool
	// unreadable is true when the runner has no journal to show.
	unreadable bool
	// reading is true while a reader needs a pod, and lacksSandbox when this one will not do.
	reading, lacksSandbox bool
	// delivering is true while writes have yet to be delivered, and lacksKeys when this pod lacks the keys for that.
	delivering, lacksKeys bool
	// switching is true when the binding has another agent, other providers or another store than the journal.
	switching bool
}

func planPod(session *v1alpha1.AgentSession, s situation) podPlan {
	p := decide(session, s)
	p.leaving = departure(p, s)
	p.replace = p.replace || s.ended || s.emptyClaimGoing
	p.bind = p.bind && !p.replace && !s.claimLost
	return p
}

// departure is empty for a pod that is only renewed: the conversation goes on as it was, and needs no flush.
func departure(p podPlan, s situation) link.Departure {
	switch {
	case p.stop, p.mode == link.Close:
		return link.ForRest
	case p.replace && s.switching:
		return link.ForSwitch
	}
	return ""
}

func decide(session *v1alpha1.AgentSession, s situation) podPlan {
	status := &session.Status
	// Work for an agent counts only when there is one; the journal can be kept without.
	// A parked turn holds up the turns behind it, and a switch.
	forAgent := (unfinished(status) || switchPending(session)) && !s.parked
	// The journal takes a decision, or the lack of one, with no agent.
	due := (len(status.PendingApprovals) > 0 || !callerDeadline(status).IsZero()) && !s.parked
	work := (forJournal(session) || due) && (s.bindable || status.JournalID != "") || forAgent && s.bindable
	// A session stops first, and only then gets a pod for its readers, so that they hold up neither.
	stopFor := func(mode link.Mode, phase v1alpha1.SessionPhase) podPlan {
		if s.reading && status.Phase == phase {
			return podPlan{mode: mode, start: true, replace: s.lacksSandbox}
		}
		return podPlan{mode: mode, stop: true}
	}
	switch {
	case s.closing:
		return podPlan{mode: link.Close, start: true}
	case closed(session) && s.delivering:
		return podPlan{mode: link.Close, start: true, stop: !s.lacksKeys, hold: true, replace: s.lacksKeys}
	case closed(session):
		return stopFor(link.Close, v1alpha1.SessionClosed)
	case session.Spec.Suspend:
		return stopFor(link.Pause, v1alpha1.SessionSuspended)
	case !s.hasPod:
		// A pod that went without a drain may have left more in the journal than status knows.
		interrupted := (status.PodName != "" || status.Phase == v1alpha1.SessionSuspended) && !inBucket(status)
		if work || s.reading || s.delivering || interrupted && (s.bindable || status.JournalID != "") {
			// A pod from a pool is running already, and is asked to work at once.
			return podPlan{mode: link.Run, bind: true, start: true}
		}
		return podPlan{}
	case s.timedOut && !work && !s.reading && !s.unreadable && !s.lacksKeys && (!boundToPod(session) || !unfinished(status)):
		return podPlan{mode: link.Finish, stop: true, hold: s.delivering}
	case s.bindable && s.wrongShape, s.lacksSandbox, s.lacksKeys, s.outdated && !boundToPod(session):
		return podPlan{mode: link.Finish, replace: true}
	case s.finishing:
		return podPlan{mode: link.Finish, bind: true}
	}
	return podPlan{mode: link.Run, bind: true}
}

func removalCause(session *v1alpha1.AgentSession, p podPlan, s situation) string {
	switch {
	case !p.removes():
		return ""
	case s.ended:
		return "it has ended"
	case s.emptyClaimGoing:
		return "its claim was deleted"
	case s.lacksSandbox || s.lacksKeys:
		return "it lacks a sandbox or a key that is needed now"
	case closed(session):
		return "the session is closed"
	case session.Spec.Suspend:
		return "the session is suspended"
	case p.stop:
		return "the session is idle"
	case s.outdated:
		return "it has an older runner"
	}
	return "the agent needs another pod"
}
