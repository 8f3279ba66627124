package scenario

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

// Session is one AgentSession of a test.
type Session struct {
	*Case
	Name string
	sent int
}

// Session creates a session.
func (c *Case) Session(name, agent string, changes ...func(*v1alpha1.AgentSessionSpec)) *Session {
	c.T.Helper()
	session := &v1alpha1.AgentSession{ObjectMeta: c.Meta(name), Spec: v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: agent}}}
	for _, change := range changes {
		change(&session.Spec)
	}
	c.Create(session)
	return &Session{Case: c, Name: name}
}

// Turn adds a turn to a spec.
func Turn(name, prompt string) func(*v1alpha1.AgentSessionSpec) {
	return func(spec *v1alpha1.AgentSessionSpec) {
		spec.Turns = append(spec.Turns, v1alpha1.Turn{Name: name, Prompt: prompt})
	}
}

// SwitchTo changes a spec's agent.
func SwitchTo(agent string) func(*v1alpha1.AgentSessionSpec) {
	return func(spec *v1alpha1.AgentSessionSpec) { spec.AgentRef.Name = agent }
}

// Suspend sets a spec's suspend.
func Suspend(suspend bool) func(*v1alpha1.AgentSessionSpec) {
	return func(spec *v1alpha1.AgentSessionSpec) { spec.Suspend = suspend }
}

// Cancel cancels a turn, whether or not it is still in the spec.
func Cancel(name string) func(*v1alpha1.AgentSessionSpec) {
	return func(spec *v1alpha1.AgentSessionSpec) {
		if at := slices.IndexFunc(spec.Turns, func(turn v1alpha1.Turn) bool { return turn.Name == name }); at >= 0 {
			spec.Turns[at].Cancel = true
		} else {
			spec.Turns = append(spec.Turns, v1alpha1.Turn{Name: name, Cancel: true})
		}
	}
}

// Get reads the session.
func (s *Session) Get() *v1alpha1.AgentSession {
	s.T.Helper()
	session := &v1alpha1.AgentSession{}
	require.True(s.T, s.Exists(s.Name, session), "the session is gone")
	return session
}

// Edit makes changes to the spec in one write.
func (s *Session) Edit(changes ...func(*v1alpha1.AgentSessionSpec)) {
	s.T.Helper()
	require.NoError(s.T, Update(s.Case, s.Name, func(session *v1alpha1.AgentSession) {
		for _, change := range changes {
			change(&session.Spec)
		}
	}))
}

// Send adds a turn, and returns its name.
func (s *Session) Send(prompt string) string {
	s.T.Helper()
	s.sent++
	name := fmt.Sprintf("turn-%d", s.sent)
	s.Edit(Turn(name, prompt))
	return name
}

// Ask sends a turn, and returns it when it has finished.
func (s *Session) Ask(prompt string) *v1alpha1.TurnStatus {
	s.T.Helper()
	return s.Finished(s.Send(prompt))
}

// Answer sends a turn that must complete, and returns its output.
func (s *Session) Answer(prompt string) string {
	s.T.Helper()
	return s.Completed(s.Send(prompt)).Output
}

// Shell has the model run a command in the sandbox, and returns what the tool gave back.
func (s *Session) Shell(command string) string {
	s.T.Helper()
	return s.Answer("run: " + command)
}

// Await waits for a status that describes the present spec and meets a condition.
func (s *Session) Await(what string, holds func(*v1alpha1.AgentSessionStatus) bool) *v1alpha1.AgentSessionStatus {
	s.T.Helper()
	var session *v1alpha1.AgentSession
	s.Until(what, func() bool {
		session = s.Get()
		return session.Status.ObservedGeneration == session.Generation && holds(&session.Status)
	})
	return &session.Status
}

// AwaitLedger waits for the last write of a sleeping session's status, which notes that the ledger has its usage.
func (s *Session) AwaitLedger() {
	s.T.Helper()
	s.Await("the ledger to have its usage", func(status *v1alpha1.AgentSessionStatus) bool { return len(status.RecentUsage) == 0 })
}

// Finished waits for a turn to end.
func (s *Session) Finished(name string) *v1alpha1.TurnStatus {
	s.T.Helper()
	return s.Await("turn "+name+" to finish", func(status *v1alpha1.AgentSessionStatus) bool {
		return status.Turn(name) != nil && status.Turn(name).Phase.Finished()
	}).Turn(name)
}

// Completed waits for a turn that must complete.
func (s *Session) Completed(name string) *v1alpha1.TurnStatus {
	s.T.Helper()
	turn := s.Finished(name)
	require.Equal(s.T, v1alpha1.TurnCompleted, turn.Phase, "turn %s: %s: %s", name, turn.StopReason, turn.Message)
	return turn
}

// AwaitTurn waits for a turn to be in a phase.
func (s *Session) AwaitTurn(name string, phase v1alpha1.TurnPhase) *v1alpha1.AgentSessionStatus {
	s.T.Helper()
	return s.Await(fmt.Sprintf("turn %s to be %s", name, phase), func(status *v1alpha1.AgentSessionStatus) bool {
		return status.Turn(name) != nil && status.Turn(name).Phase == phase
	})
}

// AwaitPhase waits for the session to be in a phase.
func (s *Session) AwaitPhase(phase v1alpha1.SessionPhase) *v1alpha1.AgentSessionStatus {
	s.T.Helper()
	return s.Await("the phase "+string(phase), func(status *v1alpha1.AgentSessionStatus) bool { return status.Phase == phase })
}

// AwaitCondition waits for a condition to have a status and a reason, and returns its message.
func (s *Session) AwaitCondition(conditionType string, want metav1.ConditionStatus, reason string) string {
	s.T.Helper()
	var condition *metav1.Condition
	s.Await(fmt.Sprintf("%s=%s for the reason %s", conditionType, want, reason), func(status *v1alpha1.AgentSessionStatus) bool {
		condition = meta.FindStatusCondition(status.Conditions, conditionType)
		return condition != nil && condition.Status == want && condition.Reason == reason
	})
	return condition.Message
}

// AwaitStall waits for the session to be stalled, in status and in an Event, and returns the message.
func (s *Session) AwaitStall(reason string) string {
	s.T.Helper()
	message := s.AwaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, reason)
	require.Equal(s.T, corev1.EventTypeWarning, s.AwaitEvent(reason).Type)
	return message
}

// AwaitBound waits for the session to have the agent and the providers that its spec names.
func (s *Session) AwaitBound() *v1alpha1.AgentSessionStatus {
	s.T.Helper()
	return s.Await("the binding", func(status *v1alpha1.AgentSessionStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionAgentBound)
	})
}

// AwaitSleep waits for the session to give up its pod, and for that to be gone.
func (s *Session) AwaitSleep() {
	s.T.Helper()
	s.AwaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonSleeping)
	s.Until("the pod to go", func() bool { return len(s.Pods()) == 0 })
}

// AwaitEvent waits for an Event about the session.
func (s *Session) AwaitEvent(reason string) corev1.Event {
	s.T.Helper()
	var events corev1.EventList
	s.Until("the Event "+reason, func() bool {
		require.NoError(s.T, s.Client.List(s.T.Context(), &events, client.InNamespace(s.Namespace),
			client.MatchingFields{"involvedObject.name": s.Name, "reason": reason}))
		return len(events.Items) > 0
	})
	return events.Items[len(events.Items)-1]
}

// Pods returns the session's pods: one, or none.
func (s *Session) Pods() []corev1.Pod {
	s.T.Helper()
	var pods corev1.PodList
	require.NoError(s.T,
		s.Client.List(s.T.Context(), &pods, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.LabelSession: s.Name}))
	require.LessOrEqual(s.T, len(pods.Items), 1, "a session never has two pods")
	return pods.Items
}

// Pod waits for the session to have a pod that is not being deleted.
func (s *Session) Pod() *corev1.Pod {
	s.T.Helper()
	var pods []corev1.Pod
	s.Until("a pod", func() bool {
		pods = s.Pods()
		return len(pods) == 1 && pods[0].DeletionTimestamp == nil
	})
	return &pods[0]
}

// RunningPod waits for the kubelet's report of the pod, which a session does not need in order to work.
func (s *Session) RunningPod() (pod *corev1.Pod) {
	s.T.Helper()
	s.Until("the pod to be reported running", func() bool { pod = s.Pod(); return pod.Status.Phase == corev1.PodRunning })
	return pod
}
