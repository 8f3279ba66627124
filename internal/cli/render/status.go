package render

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/safe"
)

// SendingPrompt is shown until a prompt is accepted. Status shows no obstacle while a pod wakes.
const SendingPrompt = "Waiting for the session's pod to take the prompt"

// Obstacle says what keeps a session from running a turn now, or returns "".
func Obstacle(session *v1alpha1.AgentSession) string {
	if session == nil {
		return ""
	}
	ready := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil:
		return "Waiting for the manager to take up the session."
	case session.Spec.Suspend:
		return "The session is suspended."
	case ready.Status != metav1.ConditionTrue && ready.Reason != v1alpha1.ReasonTurnNameReused:
		return safe.Text(ready.Message)
	case Asleep(session) && session.Status.Phase != v1alpha1.SessionAwaitingApproval && session.Status.Phase != v1alpha1.SessionAwaitingCaller:
		return "Waking the session."
	}
	return ""
}

// Asleep reports whether a session has given up its pod for want of work.
func Asleep(session *v1alpha1.AgentSession) bool {
	ready := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && (ready.Reason == v1alpha1.ReasonSleeping || ready.Reason == v1alpha1.ReasonHibernated)
}

// Hibernation returns Hibernated or Waking for a session that is in the bucket, and otherwise "".
func Hibernation(session *v1alpha1.AgentSession) string {
	switch {
	case client.Hibernated(session):
		return string(v1alpha1.HibernationHibernated)
	case session.Status.Snapshot() != nil:
		return string(v1alpha1.HibernationWaking)
	}
	return ""
}

// Ahead says which turn a new one waits for, or returns "".
func Ahead(session *v1alpha1.AgentSession, turn string, steer bool) string {
	if session == nil {
		return ""
	}
	if own := session.Status.Turn(turn); own == nil || own.Phase != v1alpha1.TurnQueued {
		return ""
	}
	waiting := "Waiting for turn %q to finish."
	if steer {
		waiting = "Waiting to join turn %q."
	}
	for i := range session.Status.Turns {
		if other := &session.Status.Turns[i]; !other.Phase.Finished() && other.Phase != v1alpha1.TurnQueued {
			return fmt.Sprintf(waiting, other.Name)
		}
	}
	return ""
}

// Usage is what was spent, on one line.
func Usage(usage live.Usage) string {
	input := fmt.Sprintf("%d in", usage.InputTokens)
	if usage.CachedInputTokens > 0 {
		input += fmt.Sprintf(" of which %d cached", usage.CachedInputTokens)
	}
	parts := []string{fmt.Sprintf("%s (%s, %d out)", Count(usage.TotalTokens, "token"), input, usage.OutputTokens)}
	if usage.ToolCalls > 0 {
		parts = append(parts, Count(usage.ToolCalls, "tool call"))
	}
	if usage.Cost != "" && usage.Cost != "0" {
		parts = append(parts, "cost "+safe.Line(usage.Cost))
	}
	if usage.Estimated {
		parts = append(parts, "estimated")
	}
	return strings.Join(parts, " · ")
}

// by adds to an action the user who took it, if that is known.
func by(action, user string) string {
	if user == "" {
		return action
	}
	return action + " by " + user
}

// Outcome is the last word on a turn.
func (s Style) Outcome(turn *live.Turn) []string {
	switch {
	case turn.Completed():
		taken := turn.FinishedAt.Sub(turn.StartedAt).Round(100 * time.Millisecond)
		return s.Notice(Dim, "✓ ", fmt.Sprintf("%s · %s · %s", taken, safe.Line(turn.Provider), Usage(turn.Usage)))
	case turn.Phase == string(v1alpha1.TurnCancelled):
		return s.Notice(Yellow, "✗ ", strings.TrimSpace(by("Cancelled", safe.Line(turn.CancelledBy))+". "+safe.Text(turn.Message)))
	}
	return s.Notice(Red, "✗ ", safe.Text(turn.StopReason+": "+turn.Message))
}
