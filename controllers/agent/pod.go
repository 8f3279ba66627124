package agent

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

var (
	// runnerReasons are the problems that a runner finds in what an Agent refers to.
	// CloneFailed and SetupFailed are not among them, because the session chooses the revision.
	runnerReasons = []string{
		v1alpha1.ReasonKeyMissing, v1alpha1.ReasonKeyInvalid, v1alpha1.ReasonToolNotFound, v1alpha1.ReasonPluginInvalid,
		v1alpha1.ReasonSkillInvalid, v1alpha1.ReasonHarnessInstallFailed, v1alpha1.ReasonCapabilityUnsupported,
		v1alpha1.ReasonConfinementUnavailable,
	}
	// containerReasons are the problems with an image that a pod's status shows.
	containerReasons = []string{v1alpha1.ReasonImagePullFailed, v1alpha1.ReasonContainerFailed, v1alpha1.ReasonCrashLoop}
)

// stableAfter is how long a container that was crashing must run to count as fixed.
const stableAfter = 30 * time.Second

// agentPod is a pod that is built as the Agent's present spec asks.
type agentPod struct {
	*corev1.Pod
	agent *v1alpha1.Agent
	// session and report are nil for a member of the pool, whose runner is given no binding. report is also nil until a
	// session's runner has answered.
	session *v1alpha1.AgentSession
	report  *link.Observed
}

// fault returns what the pod shows to be wrong with the Agent, or nil.
func (p agentPod) fault(now time.Time) *fault {
	// The report is more exact than the session's condition, which names no generation of the Agent and may be about the
	// session's own spec.
	if p.reportIsCurrent() && p.report.Problem != nil && slices.Contains(runnerReasons, p.report.Problem.Reason) {
		problem := p.report.Problem
		if p.session.Private() && !problem.Public() {
			problem = link.Problemf(problem.Reason,
				"The private session %q has stalled for this reason. To see the cause here, start a session that has no owner.", p.session.Name)
		}
		return &fault{Problem: *problem, pod: p.UID, providers: p.session.Spec.Providers}
	}
	problem, patience := children.Diagnose(p.Pod, now)
	if problem == nil || now.Sub(p.CreationTimestamp.Time) < patience || !p.blamesImage(problem.Reason) {
		return nil
	}
	if problem.Reason == v1alpha1.ReasonCrashLoop {
		// The diagnosis quotes the container's log, which an Agent's readers have no right to.
		problem = link.Problemf(problem.Reason,
			"A container of pod %s keeps exiting. See kubectl describe pod, and check the Agent's workspace.image and resources.", p.Name)
	}
	return &fault{Problem: *problem, pod: p.UID}
}

// blamesImage reports whether a container's failure is the Agent's fault. A session's volume, or what its turns have done,
// can also keep a container from running.
func (p agentPod) blamesImage(reason string) bool {
	switch {
	case !slices.Contains(containerReasons, reason):
		return false
	case reason == v1alpha1.ReasonImagePullFailed || p.session == nil:
		return true
	case !children.RunnerUp(p.Pod):
		// The runner's container is the one that fails, and it has the same image under every Agent.
		return false
	}
	bound := p.session.Status.Agent
	if reason == v1alpha1.ReasonCrashLoop {
		storage := &p.session.Spec.Storage
		return bound == nil && storage.ExistingClaimName == "" && storage.ExistingSnapshot == ""
	}
	// A session binds only once its sandbox has started.
	return bound == nil || bound.UID != p.agent.UID || bound.Generation != p.agent.Generation
}

// reportIsCurrent reports whether the runner has answered for the Agent's present generation.
func (p agentPod) reportIsCurrent() bool {
	stamp := binding.Stamp(&link.Binding{Identity: link.Identity{UID: string(p.agent.UID), Generation: p.agent.Generation}})
	return p.report != nil && strings.HasPrefix(p.report.Stamp.Binding, stamp)
}

// pending reports whether the runner of a stalled session may be about to report a fault of the present generation.
func (p agentPod) pending() bool {
	if p.session == nil || !children.RunnerUp(p.Pod) || p.reportIsCurrent() {
		return false
	}
	return p.report == nil || p.report.Problem != nil && slices.Contains(runnerReasons, p.report.Problem.Reason) &&
		strings.HasPrefix(p.report.Stamp.Binding, string(p.agent.UID))
}

// fixes reports whether the pod has got past a fault.
func (p agentPod) fixes(f *fault, now time.Time) bool {
	if !children.Running(p.Pod) || !p.triedAfter(f) {
		return false
	}
	if slices.Contains(containerReasons, f.Reason) {
		return f.Reason != v1alpha1.ReasonCrashLoop || !slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Running != nil && now.Sub(c.State.Running.StartedAt.Time) < stableAfter
		})
	}
	if !p.reportIsCurrent() || p.report.Problem != nil || p.report.Progress != nil || p.report.Journal == nil {
		return false
	}
	bound := p.report.Journal.Binding
	if bound == nil || bound.UID != string(p.agent.UID) || bound.Generation != p.agent.Generation {
		return false
	}
	// A runner reads the keys of only the providers that its session has chosen.
	leftOut := func(name string) bool { return !slices.Contains(bound.Providers, name) }
	return len(bound.Providers) == 0 || len(f.providers) > 0 && !slices.ContainsFunc(f.providers, leftOut)
}

// triedAfter reports whether the pod's success is news. One that ran before the fault has its image already, and may not
// have read its keys since.
func (p agentPod) triedAfter(f *fault) bool {
	if p.UID == f.pod || !p.CreationTimestamp.Time.Before(f.since) {
		return true
	}
	if p.session == nil {
		return false
	}
	ready := meta.FindStatusCondition(p.session.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && !ready.LastTransitionTime.Time.Before(f.since)
}
