package session

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/inbox"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/memoryscope"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// settleTime is how long a status write waits for the runner's answer, which would outdate it.
	settleTime = time.Second
	// linkPatience is how long a running runner may be silent before that is a stall.
	linkPatience = 15 * time.Second
	// drainPatience is how long a silent runner may hold up a suspend or a close.
	drainPatience = time.Minute
	// nudgeFor is how long a missing key is looked for more often than the kubelet does by itself.
	nudgeFor = 30 * time.Minute
)

// drivePod sends the runner its desired state, and finds out whether a pod that is to go may go now.
func (r *reconciler) drivePod(ctx context.Context, seen observation, want plan, done *outcome) error {
	key, pod := client.ObjectKeyFromObject(done.session), done.pod
	var quiet bool
	switch target, known := r.knocks.target(key, pod); {
	case pod.DeletionTimestamp != nil:
	case children.Ended(pod):
		left := seen.left(pod.CreationTimestamp.Time, failedPodPause)
		quiet = left <= 0
		done.recheckIn(left)
	case !known:
		quiet = !children.RunnerUp(pod)
	default:
		// A pod that is still a pool's could not be given the session's NetworkPolicy.
		asked := desired(seen, want, want.bind && !pooled(pod))
		target.AllowUnconfined = mayRunUnconfined(seen)
		state := r.links.Ask(ctx, key, target, asked)
		if state.Observed != nil {
			done.features = &state.Features
		}
		quiet = judgeLink(seen, want, target, state, done)
		if state.Current && !done.settling {
			done.cannotBind(target.Credited(state.Features).Problem(asked, seen.report.Journal))
			if err := r.refreshKeys(ctx, seen, done); err != nil {
				return err
			}
		}
	}
	done.drained = quiet && want.removes()
	// The pod is kept for the moment that it takes to read its last spans.
	if done.drained && seen.report != nil && r.meters.Traces.Reading(done.session.UID) {
		done.settling = true
		done.recheckIn(tracePoll)
	}
	return nil
}

// judgeLink notes what the runner's answer or its silence means. It reports whether the pod is quiet, so that removing it
// would cut nothing short.
func judgeLink(seen observation, want plan, target dialer.Target, state dialer.State, done *outcome) (quiet bool) {
	report := seen.report
	switch left := seen.left(state.Since, settleTime); {
	case state.Observed != report:
		// The link has changed since it was observed.
		done.settling = true
		done.recheckIn(settleTime)
		return false
	case state.Current:
		done.delay = cmp.Or(done.delay, publicProblem(seen.session, report.Progress))
		problem := publicProblem(seen.session, report.Problem)
		if problem != nil && problem.OfBinding() {
			done.cannotBind(problem)
		}
		done.stalled(problem)
		return !report.Busy && outboxSettled(seen)
	case report == nil && !children.RunnerUp(done.pod):
		return true
	case left > 0:
		done.settling = true
		done.recheckIn(left)
		return false
	}

	if left := seen.left(state.Since, linkPatience); left > 0 {
		done.recheckIn(left)
	} else {
		done.stalled(unreachable(done.pod, target, state))
		done.poll = true
	}
	if !want.stop || want.mode == link.Finish {
		return false
	}
	left := seen.left(state.Since, drainPatience)
	done.recheckIn(left)
	return left <= 0
}

func unreachable(pod *corev1.Pod, target dialer.Target, state dialer.State) *link.Problem {
	if children.NodeDown(pod) {
		return link.Problemf(v1alpha1.ReasonRunnerUnreachable,
			"The pod's node, %q, is not ready, and the runner does not answer. The session goes on when the node is back, or the pod is gone.",
			pod.Spec.NodeName)
	}
	cause := "it has not answered"
	if state.Err != nil {
		cause = state.Err.Error()
	}
	return link.Problemf(v1alpha1.ReasonRunnerUnreachable,
		"The manager cannot reach the runner at %s: %s. Check its node, %q, and that nothing blocks the way from the manager.",
		target.Address, cause, pod.Spec.NodeName)
}

func desired(seen observation, want plan, bind bool) *link.Desired {
	session, spec, stored := seen.session, &seen.session.Spec, &seen.stored.Status
	desired := &link.Desired{
		Stamp:      link.Stamp{Generation: session.Generation, Mode: want.mode, JournalID: stored.JournalID},
		SessionUID: string(session.UID), JournalSeq: stored.JournalSequence,
		Limits: binding.Limits(spec.Limits), Halt: spec.TurnFailurePolicy == v1alpha1.TurnFailureHalt, BreakerReset: spec.BreakerReset,
		Permissions: link.Permissions(spec.Permissions), Revision: spec.Workspace.Revision, MemoryScope: spec.MemoryScope,
		Leaving: want.leaving, Memory: want.memory, Budgets: seen.budgets, RevisionChanged: revisionChanged(session),
	}
	if bind {
		desired.Binding, desired.Stamp.Binding = want.binding, binding.Stamp(want.binding)
	}
	for _, given := range spec.Approvals {
		desired.Approvals = append(desired.Approvals, link.Approval{
			ID: given.ID, Allow: given.Decision == v1alpha1.DecisionAllow, By: given.By, ForSession: given.ForSession,
			Reason: given.Reason, InTime: answered(&session.Status, given.ID),
		})
	}
	// No turn may run in a journal that status does not name yet: its loss would go unnoticed.
	// The journal of a closed session takes nothing more, although a reader may have given it a pod.
	if stored.JournalID != "" && stored.Phase != v1alpha1.SessionClosed {
		for i := range spec.Turns {
			desired.Turns = append(desired.Turns, forRunner(&spec.Turns[i], spec.MemoryScope))
		}
	}
	return desired
}

// forRunner completes admission's check of a hashed memory scope.
func forRunner(entry *v1alpha1.Turn, scope string) link.Turn {
	turn := inbox.ForRunner(entry)
	if !turn.Cancel && memoryscope.Misclaimed(scope, turn.By) {
		turn.Cancel = true
		turn.Rejection = "spec.memoryScope is not the hashed form of the author's name. Use your own scope, or post the turn to the live API."
	}
	return turn
}

// refreshKeys changes a pod whose runner lacks a key, because the kubelet refreshes a pod's volumes when the pod changes.
func (r *reconciler) refreshKeys(ctx context.Context, seen observation, done *outcome) error {
	if problem := seen.report.Problem; problem == nil || !problem.OfBinding() || seen.stalledFor() > nudgeFor {
		return nil
	}
	last, _ := time.Parse(time.RFC3339, done.pod.Annotations[children.AnnotationKeysChecked]) // the zero time if there is none
	if left := seen.left(last, seen.pollInterval()); left > 0 {
		done.recheckIn(left)
		return nil
	}
	return r.patchPod(ctx, done, func(pod *metav1.ObjectMeta) {
		metav1.SetMetaDataAnnotation(pod, children.AnnotationKeysChecked, seen.now.UTC().Format(time.RFC3339))
	})
}
