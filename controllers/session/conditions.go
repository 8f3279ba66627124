package session

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/link"
)

const maxConditionBytes = 2048

// verdict is a condition without its type.
type verdict struct {
	status          metav1.ConditionStatus
	reason, message string
}

func yes(reason, format string, args ...any) verdict {
	return verdict{metav1.ConditionTrue, reason, fmt.Sprintf(format, args...)}
}

func no(reason, format string, args ...any) verdict {
	return verdict{metav1.ConditionFalse, reason, fmt.Sprintf(format, args...)}
}

func because(problem *link.Problem) verdict { return no(problem.Reason, "%s", problem.Message) }

// deliveryPatience is how long a close may wait for its writes to be delivered before that is a stall.
const deliveryPatience = 30 * time.Second

// conclusion is the outcome of a reconciliation, with the status that follows from it.
type conclusion struct {
	seen observation
	plan plan
	outcome
	// cancelled counts the turns that a close has ended with no runner.
	cancelled int
}

// conclude derives the phase and the conditions. It is pure, but completes the status of the outcome's session in place.
func conclude(seen observation, want plan, done outcome) *conclusion {
	c := &conclusion{seen: seen, plan: want, outcome: done}
	status := &c.session.Status
	status.ObservedGeneration = c.session.Generation
	c.explainUndelivered()
	c.explainWake()
	givenUp := c.drained && want.stop
	if givenUp {
		status.PodName = ""
	}
	c.noteSleep()
	arriving := (waking(status) || want.move == adopt) && c.stall == nil
	isClosed := closed(c.session) && c.pod == nil && !arriving && !want.delivering || status.Phase == v1alpha1.SessionClosed ||
		givenUp && boundToPod(c.session)
	if isClosed {
		c.cancelled = closeTurns(c.session, seen.now)
	} else if c.lastPodIsGoing() {
		rejectNewTurns(c.session, seen.now)
	}
	reusedNames := hideReused(c.session)
	if len(reusedNames) > 0 {
		c.stalled(link.Problemf(v1alpha1.ReasonTurnNameReused,
			"These turn names were already used for other prompts, and a name runs only once: %s. Rename or remove them.",
			strings.Join(reusedNames, ", ")))
	}
	idle, succeeded := progress(c.session, isClosed, len(reusedNames) > 0)
	status.Phase = c.phase(isClosed, idle.status == metav1.ConditionTrue)
	bound := c.agentBound()

	stalled := no(v1alpha1.ReasonNotStalled, "")
	if c.stall != nil {
		stalled = yes(c.stall.Reason, "%s", c.stall.Message)
	}
	c.set(v1alpha1.ConditionReady, c.ready(bound))
	c.set(v1alpha1.ConditionStalled, stalled)
	c.set(v1alpha1.ConditionAgentBound, bound)
	c.set(v1alpha1.ConditionProviderAvailable, c.providerAvailable())
	c.set(v1alpha1.ConditionStorageAvailable, c.storageAvailable())
	c.set(v1alpha1.ConditionIdle, idle)
	c.set(v1alpha1.ConditionSucceeded, succeeded)
	c.setHibernated()
	c.warnIfUnconfined()
	if c.session.Private() {
		*status = publicStatus(status)
	}
	return c
}

// lastPodIsGoing reports whether a close has given up its pod, and will start no other. Status must
// answer every turn from then on, or hasUnloggedPrompt would ask for another pod for ever.
func (c *conclusion) lastPodIsGoing() bool {
	going := c.drained || c.plan.move == abandonWake || c.pod != nil && c.pod.DeletionTimestamp != nil
	return c.session.Spec.Closed && c.plan.stop && going
}

// explainUndelivered says why a close is not complete. A closed session runs nothing and its status never changes,
// so the close waits for as long as it takes.
func (c *conclusion) explainUndelivered() {
	if !c.session.Spec.Closed || !c.plan.delivering {
		return
	}
	since := c.seen.now
	if conditions := c.seen.stored.Status.Conditions; meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady) {
		since = meta.FindStatusCondition(conditions, v1alpha1.ConditionReady).LastTransitionTime.Time
	}
	problem := link.Problemf(v1alpha1.ReasonMemoryUndelivered,
		"The session closes once its writes are in their AgentMemory. If that does not happen, fix the cause in status.memory.lastError.")
	if len(c.plan.undelivered) > 0 {
		problem = link.Problemf(v1alpha1.ReasonMemoryUndelivered,
			"The session closes once its writes have reached the memory webhook of these Agents: %s. "+
				"If that does not happen, see its Events, and fix the receiver or remove spec.memory.webhook.",
			strings.Join(c.plan.undelivered, ", "))
	}
	c.stalledIn(c.seen.left(since, deliveryPatience), problem)
}

func (c *conclusion) set(conditionType string, v verdict) {
	meta.SetStatusCondition(&c.session.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: v.status, Reason: v.reason, Message: clip.Ellipsis(v.message, maxConditionBytes),
		ObservedGeneration: c.session.Generation, LastTransitionTime: *timeOf(c.seen.now),
	})
}

// lastKnown is a condition's stored verdict, for what only a runner can tell.
func (c *conclusion) lastKnown(conditionType string) verdict {
	if last := meta.FindStatusCondition(c.seen.stored.Status.Conditions, conditionType); last != nil {
		return verdict{last.Status, last.Reason, last.Message}
	}
	return verdict{metav1.ConditionUnknown, v1alpha1.ReasonStarting, "The runner has not reported yet."}
}

func (c *conclusion) phase(isClosed, idle bool) v1alpha1.SessionPhase {
	status := &c.session.Status
	switch {
	case isClosed:
		return v1alpha1.SessionClosed
	case c.session.Spec.Suspend && (c.pod == nil || c.seen.stored.Status.Phase == v1alpha1.SessionSuspended):
		return v1alpha1.SessionSuspended
	case len(status.PendingApprovals) > 0:
		return v1alpha1.SessionAwaitingApproval
	case !callerDeadline(status).IsZero():
		return v1alpha1.SessionAwaitingCaller
	case runningTurn(status) != nil && (c.stall == nil || c.seen.report != nil && c.seen.report.Busy):
		return v1alpha1.SessionRunning
	case idle && status.Agent != nil:
		return v1alpha1.SessionIdle
	}
	return v1alpha1.SessionPending
}

func (c *conclusion) ready(bound verdict) verdict {
	switch status := &c.session.Status; {
	case c.stall != nil:
		return because(c.stall)
	case waking(status):
		return because(c.delay)
	case status.Phase == v1alpha1.SessionClosed:
		return yes(v1alpha1.ReasonClosed, "The session is closed, and rejects new turns.")
	case status.Phase == v1alpha1.SessionSuspended && (!c.session.Spec.Closed || !c.plan.delivering):
		return yes(v1alpha1.ReasonSuspended, "The session runs nothing until spec.suspend is unset.")
	// Waking is part of sleeping, so a pod that is only starting takes nothing from a bound session.
	case c.delay != nil && (c.delay.Reason != v1alpha1.ReasonStarting || bound.status != metav1.ConditionTrue):
		return because(c.delay)
	case bound.status != metav1.ConditionTrue:
		return bound
	case inBucket(status):
		return yes(v1alpha1.ReasonHibernated, "The session is in the bucket. A new turn wakes it onto a new volume.")
	case status.PodName == "" && !c.plan.start && c.plan.mode != link.Run && !c.session.Spec.Suspend && !c.session.Spec.Closed:
		if status.Phase == v1alpha1.SessionAwaitingApproval {
			return yes(v1alpha1.ReasonSleeping, "The session gave up its pod after idleTimeout. A decision or its deadline wakes it.")
		}
		if status.Phase == v1alpha1.SessionAwaitingCaller {
			return yes(v1alpha1.ReasonSleeping, "The session gave up its pod after idleTimeout. Its caller's results or a new turn wake it.")
		}
		return yes(v1alpha1.ReasonSleeping, "The session gave up its pod after idleTimeout. A new turn wakes it.")
	}
	return yes(v1alpha1.ReasonAwake, "The session accepts turns.")
}

func (c *conclusion) agentBound() verdict {
	name, bound := c.session.Spec.AgentRef.Name, c.session.Status.Agent
	// Only a pod that is meant to stay is expected to follow an edit to the Agent.
	awake := c.pod != nil && c.session.Status.PodName != "" && !c.plan.stop && !c.session.Spec.Suspend
	behind := switchPending(c.session) || awake && c.plan.asked != nil &&
		(string(bound.UID) != c.plan.asked.Identity.UID || bound.Generation != c.plan.asked.Identity.Generation ||
			switches(c.plan.asked, &c.session.Status))
	switch turn := runningTurn(&c.session.Status); {
	case c.unbound != nil:
		return because(c.unbound)
	case !behind:
		return yes(v1alpha1.ReasonBound, "Bound to agent %q.", name)
	case c.stall != nil:
		return because(c.stall)
	case closed(c.session):
		return no(v1alpha1.ReasonClosed, "A closed session cannot switch agent.")
	case c.session.Spec.Suspend:
		return no(v1alpha1.ReasonSuspended, "The session switches to agent %q when spec.suspend is unset.", name)
	case turn != nil:
		return no(v1alpha1.ReasonBinding, "The session switches to the current version of agent %q when turn %q has finished.", name, turn.Name)
	}
	if bound == nil {
		return no(v1alpha1.ReasonBinding, "Starting with agent %q.", name)
	}
	return no(v1alpha1.ReasonBinding, "Switching to agent %q.", name)
}

func (c *conclusion) providerAvailable() verdict {
	summary := c.seen.summary
	if summary == nil || c.session.Status.Provider == nil {
		return c.lastKnown(v1alpha1.ConditionProviderAvailable)
	}
	switch chain, active := publicChain(c.session, summary.Chain), c.session.Status.Provider; {
	case chain.Open():
		return no(v1alpha1.ReasonBreakerOpen, "%s", chain.DescribeOpen())
	case chain.Exhausted:
		return no(v1alpha1.ReasonChainExhausted, "%s", chain.DescribeExhausted())
	case active.Fallback:
		return yes(v1alpha1.ReasonFallback, "Using the fallback %q, because %q failed: %s",
			active.Name, chain.Providers[0].Name, chain.Providers[0].LastError)
	default:
		return yes(v1alpha1.ReasonPrimary, "Using the primary, %q.", active.Name)
	}
}

// volumeFullAdvice knows that an emptyDir or a local path reports the use of its node's whole disk.
func volumeFullAdvice(use link.VolumeUse, size int64) string {
	advice := link.VolumeFullAdvice(use)
	if use.Files+use.Journal > size {
		advice += " More than spec.storage.size is in use, so the volume may share its node's disk. If it does, free space on the node."
	}
	return advice
}

func (c *conclusion) storageAvailable() verdict {
	summary, last := c.seen.summary, c.lastKnown(v1alpha1.ConditionStorageAvailable)
	switch {
	case c.storage != nil:
		return because(c.storage)
	case summary != nil && summary.VolumeFull:
		return no(v1alpha1.ReasonVolumeFull, "%s", volumeFullAdvice(summary.VolumeUse, c.session.Spec.Storage.Size.Value()))
	case summary == nil && last.reason != v1alpha1.ReasonResizeRefused:
		return last
	}
	return yes(v1alpha1.ReasonVolumeUsable, "")
}

// progress judges the turns of this generation's spec against status, which lists only what a journal
// holds. So neither verdict can be true for a turn that the runner has not seen.
func progress(session *v1alpha1.AgentSession, isClosed, nameReused bool) (idle, succeeded verdict) {
	status := &session.Status
	// Status has the id of an adopted snapshot's journal before it has the turns.
	unread := status.JournalID == "" || session.Spec.Storage.ExistingSnapshot != "" && status.Agent == nil
	pending := unfinished(status) || unread && !isClosed ||
		slices.ContainsFunc(session.Spec.Turns, func(turn v1alpha1.Turn) bool { return status.Turn(turn.Name) == nil })
	idle, succeeded =
		yes(v1alpha1.ReasonTurnsFinished, "Every turn has finished."), yes(v1alpha1.ReasonTurnsCompleted, "Every turn in the spec completed.")
	if pending {
		idle = no(v1alpha1.ReasonTurnsPending, "The session has yet to start, or to finish a turn.")
		succeeded = verdict{metav1.ConditionUnknown, idle.reason, idle.message}
	}
	if nameReused {
		return idle, no(v1alpha1.ReasonTurnNameReused, "A turn did not run, because its name was already used.")
	}
	for _, name := range judgedTurns(session) {
		if entry := status.Turn(name); !pending && entry.Phase != v1alpha1.TurnCompleted {
			return idle, no(string(entry.StopReason), "Turn %q did not complete: see its message in status.turns.", name)
		}
	}
	return idle, succeeded
}

// judgedTurns names the turns that Succeeded is about: those in the spec, and the latest if that was posted.
func judgedTurns(session *v1alpha1.AgentSession) (names []string) {
	for _, turn := range session.Spec.Turns {
		names = append(names, turn.Name)
	}
	if turns := session.Status.Turns; len(turns) > 0 && turns[len(turns)-1].Posted {
		names = append(names, turns[len(turns)-1].Name)
	}
	return names
}
