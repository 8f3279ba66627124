package session

import (
	"errors"
	"strconv"
	"time"

	"github.com/shopspring/decimal"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/schema"
)

// journalToFollow returns the reported journal if status may follow it, or a problem if it is not the session's.
func journalToFollow(session *v1alpha1.AgentSession, report *link.Observed) (*link.Summary, *link.Problem) {
	status := &session.Status
	if report == nil || report.Journal == nil || status.Phase == v1alpha1.SessionClosed {
		return nil, nil
	}
	summary := report.Journal
	if lost, ok := errors.AsType[*link.Problem](link.CheckJournal(status.JournalID, status.JournalSequence, summary.ID, summary.Seq)); ok {
		return nil, lost
	}
	// Recording the journal ties an Ephemeral session to this pod, which may yet prove unable to bind.
	if ephemeral(session) && summary.Binding == nil {
		return nil, nil
	}
	return summary, nil
}

// absorb copies the runner's report into status.
func absorb(status *v1alpha1.AgentSessionStatus, summary *link.Summary) {
	status.JournalID, status.JournalSequence = summary.ID, summary.Seq
	status.TurnCount, status.Usage, status.LastActivityAt = summary.TurnCount, usageOf(summary.Usage), timeOf(summary.LastActivity)
	status.Turns, status.PendingApprovals, status.Workspace = nil, nil, nil
	if checkout := summary.Checkout; checkout != nil {
		status.Workspace = &v1alpha1.WorkspaceStatus{
			Repository: checkout.Repository, Revision: checkout.Revision, Commit: checkout.Commit, PullRequests: summary.PullRequests,
		}
	}
	for i := range summary.Turns {
		turn := &summary.Turns[i]
		status.Turns = append(status.Turns, turnOf(turn))
		if call := turn.Awaiting; call != nil {
			status.PendingApprovals = append(status.PendingApprovals, v1alpha1.PendingApproval{
				ID: call.ID, Turn: turn.Name, Delegate: call.Delegate, Tool: call.Tool,
				Input: call.Input, InputTruncated: call.InputTruncated, Deadline: metav1.NewTime(call.Deadline),
			})
		}
	}

	bound, chain := summary.Binding, summary.Chain
	if bound == nil || chain.Active < 0 || chain.Active >= len(chain.Providers) {
		return
	}
	status.Agent = &v1alpha1.BoundAgent{
		Name: bound.Agent, UID: types.UID(bound.UID), Generation: bound.Generation, Providers: bound.Providers, Workspace: bound.Workspace,
	}
	active := chain.Providers[chain.Active]
	status.Provider = &v1alpha1.ActiveProvider{Name: active.Name, Model: active.Model, Fallback: chain.Active > 0}
	status.Providers = nil
	for _, health := range chain.Providers {
		status.Providers = append(status.Providers, v1alpha1.ProviderStatus{
			Name: health.Name, LastError: health.LastError, CooldownUntil: timeOf(health.CooldownUntil),
		})
	}
	status.Breaker = &v1alpha1.BreakerStatus{
		State: v1alpha1.BreakerClosed, StaleStreak: chain.Streak, Threshold: chain.Threshold, LastReset: summary.BreakerReset,
	}
	if chain.Open() {
		status.Breaker.State = v1alpha1.BreakerOpen
	}
}

// markAnswered notes in status each decision that is in the spec before its deadline. The spec does not
// say when an entry was added, and the runner may see it much later, after a sleep or a suspension.
func markAnswered(session *v1alpha1.AgentSession, stored *v1alpha1.AgentSessionStatus, now time.Time) {
	for i := range session.Status.PendingApprovals {
		pending := &session.Status.PendingApprovals[i]
		pending.Answered = decided(session, pending.ID) && (answered(stored, pending.ID) || now.Before(pending.Deadline.Time))
	}
}

func turnOf(turn *link.TurnSummary) v1alpha1.TurnStatus {
	entry := v1alpha1.TurnStatus{
		Name: turn.Name, PromptDigest: turn.PromptDigest, StopReason: v1alpha1.StopReason(turn.Reason),
		Message: turn.Message, Warnings: turn.Warnings, Agent: turn.Agent, Provider: turn.Provider,
		Output: turn.Output, OutputTruncated: turn.OutputTruncated, StartedAt: timeOf(turn.StartedAt), FinishedAt: timeOf(turn.FinishedAt),
		FilesTruncated: turn.Changed.Truncated, Joined: turn.Joined, By: turn.By, Posted: turn.Posted,
	}
	if turn.Structured != nil {
		entry.StructuredOutput = asStored(turn.Structured)
		entry.OutputTruncated = entry.OutputTruncated || entry.StructuredOutput == nil
	}
	for _, file := range turn.Changed.Files {
		entry.Files = append(entry.Files, v1alpha1.FileChange{Path: file.Path, Change: v1alpha1.ChangeType(file.Change)})
	}
	if entry.StartedAt != nil && entry.Joined == "" {
		entry.Usage = usageOf(turn.Usage)
	}
	entry.CallerDeadline = timeOf(turn.CallerDeadline)
	entry.Phase = v1alpha1.TurnPhase(turn.Reason.Phase(entry.StartedAt != nil, turn.Awaiting != nil, entry.CallerDeadline != nil))
	return entry
}

// asStored returns an object as the API server would give it back, so that an unchanged status compares
// as equal. It is nil for one that the API server would refuse or alter, such as one with a huge number.
func asStored(object []byte) *runtime.RawExtension {
	var value map[string]any
	if altered(object) || frame.TooDeep(object) || json.Unmarshal(object, &value) != nil {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil
	}
	return &runtime.RawExtension{Raw: data}
}

// altered reports whether an object has a number that neither an int64 nor a float64 holds.
func altered(object []byte) bool {
	for text := range schema.Numbers(object) {
		if _, err := strconv.ParseInt(text, 10, 64); err == nil {
			continue
		}
		float, err := strconv.ParseFloat(text, 64)
		exact, unreadable := decimal.NewFromString(text)
		if err != nil || unreadable != nil || max(exact.Exponent(), -exact.Exponent()) > 1000 || !exact.Equal(decimal.NewFromFloat(float)) {
			return true
		}
	}
	return false
}

func usageOf(u conversation.Usage) *v1alpha1.Usage { return new(v1alpha1.Usage(u.Public())) }

// timeOf has the precision that the API stores, so that an unchanged status compares as equal.
func timeOf(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}
