package session

import (
	"cmp"
	"slices"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

// plan is what a reconciliation means to bring about. Nothing changes it once it is made.
type plan struct {
	podPlan
	hibernationPlan
	claim claimPlan
	// asked is the binding that the spec names, and binding the one to run on now. They differ while a
	// turn finishes on an earlier agent. Either is nil if it cannot be had.
	asked, binding *link.Binding
	// shape is what a new pod is built from.
	shape children.Shape
	// memory is what the runner is told of stores and webhooks.
	memory link.Memory
	// delivering is true while memory writes have yet to reach their store or their webhook, and a runner could still
	// deliver them. undelivered names the agents whose webhooks wait for some.
	delivering  bool
	undelivered []string
	// protect asks autoscalers not to disrupt the pod. removal says, for the log, why the pod is to go.
	protect bool
	removal string
	// expired is true once ttlAfterIdle has passed, unless a shell or a copy is using the files, or a post waits.
	expired bool
	findings
}

// makePlan is pure: it reads only its arguments, and changes none.
func makePlan(seen observation, platform children.Platform) plan {
	session, status := seen.session, &seen.session.Status
	due := deadlinesOf(seen)
	transferring := due.transfer.ahead(seen.now)
	reading := transferring || due.read.ahead(seen.now) || wakeGoesOn(seen, due)
	p := plan{findings: seen.findings, expired: due.expiry.passed(seen.now) && !transferring && !due.post.ahead(seen.now)}
	for _, d := range due.all() {
		p.recheckIn(d.Sub(seen.now))
	}

	p.asked, p.binding, p.shape = chooseBinding(seen, &p.findings)
	p.memory = memoryFor(seen, p.binding)
	p.undelivered, p.shape.WebhookKeys = undeliveredWebhooks(status, p.memory.Webhooks)
	lost := lostClaim(seen)
	p.delivering = delivering(seen, p.undelivered, lost != nil)

	p.shape = shapeForFiles(seen, p.shape, p.binding != nil, reading, transferring)

	s := situation{
		hasPod: seen.pod != nil, bindable: p.binding != nil, finishing: p.binding != p.asked, switching: switches(p.binding, status),
		parked: parked(seen), closing: closingNeedsPod(seen), reading: reading, delivering: p.delivering,
		claimLost: lost != nil, emptyClaimGoing: emptyClaimGoing(session, seen.claim),
	}
	if pod := seen.pod; pod != nil {
		s.ended = children.Ended(pod) && pod.DeletionTimestamp == nil
		s.wrongShape = pod.Annotations[children.AnnotationShape] != p.shape.Digest()
		s.outdated = children.Outdated(pod, platform)
		s.timedOut = due.idle.passed(seen.now) || status.Memory != nil && !unfinished(status) && p.expired
		s.lacksKeys = p.delivering && !boundToPod(session) && !children.HasKeys(pod, p.shape.WebhookKeys)
		s.lacksSandbox = transferring && !children.HasSandbox(pod)
		s.unreadable = seen.report != nil && seen.report.Journal == nil
	}
	p.podPlan = planPod(session, s)
	p.protect, p.removal = protect(seen, s, due), removalCause(session, p.podPlan, s)

	if lost != nil {
		p.block(lost)
	}
	p.blocked = p.blocked || s.emptyClaimGoing
	p.claim = planClaim(seen, p.podPlan, p.asked != nil, &p.findings)
	p.hibernationPlan = planHibernation(seen, p, due)
	return p
}

// protect reports whether the pod's loss would cost something: the history of an Ephemeral session, a step of a turn, or a read.
// A turn that waits for a person, or for a stall to be fixed, may wait for days, and keeps no node.
func protect(seen observation, s situation, due deadlines) bool {
	session := seen.session
	stalled := !slices.Contains([]string{"", v1alpha1.ReasonTurnNameReused}, stallReason(&seen.stored.Status))
	hasTurn := (unfinished(&session.Status) || forJournal(session)) && s.bindable && !s.parked && !stalled && !stopped(session)
	return ephemeral(session) || hasTurn || seen.report != nil && seen.report.Busy || s.reading || due.protection.ahead(seen.now)
}

// parked reports whether the session can do nothing until a decision, its caller's results or a deadline comes.
func parked(seen observation) bool {
	if callerDeadline(&seen.session.Status).ahead(seen.now) {
		return true
	}
	pending := seen.session.Status.PendingApprovals
	return len(pending) > 0 && !slices.ContainsFunc(pending, func(call v1alpha1.PendingApproval) bool {
		return decided(seen.session, call.ID) || !seen.now.Before(call.Deadline.Time)
	})
}

// shapeForFiles adds a sandbox where files must be reached and no binding says that there are any.
func shapeForFiles(seen observation, shape children.Shape, bindable, reading, transferring bool) children.Shape {
	session := seen.session
	unbound := !bindable && (reading || waking(&session.Status) || mustListChanges(&session.Status))
	shape.ForFiles = unbound || transferring || waking(&session.Status)
	if unbound || !bindable && session.Spec.Closed {
		shape.Pod = lastPodOptions(seen)
	}
	return shape
}

// lastPodOptions is for a pod that has no binding. It may need its last Agent's tolerations, runtime class or pull secrets.
func lastPodOptions(seen observation) v1alpha1.PodOptions {
	name := seen.session.Spec.AgentRef.Name
	if bound := seen.session.Status.Agent; bound != nil {
		name = bound.Name
	}
	return cmp.Or(seen.agents[name], &v1alpha1.Agent{}).Spec.Pod
}
