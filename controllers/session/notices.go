package session

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/link"
)

// maxNoteBytes is the most that an Event holds.
const maxNoteBytes = 1024

// notices returns what has happened since the stored status: the journal's news, then the manager's own.
func (c *conclusion) notices() (notices []link.Notice) {
	before, after := &c.seen.stored.Status, &c.session.Status
	if summary := c.seen.summary; summary != nil {
		for _, notice := range summary.Notices {
			if notice.Seq > before.JournalSequence {
				notices = append(notices, publicNotice(c.session, notice))
			}
		}
	}
	if cause := memoryOf(after).LastError; cause != "" && cause != memoryOf(before).LastError {
		notices = append(notices, link.Notice{
			Warning: true, Reason: v1alpha1.ReasonMemoryWriteFailed, Message: "Memory writes wait in the journal, and will be tried again: " + cause,
		})
	}
	became := func(conditionType string, want metav1.ConditionStatus) *metav1.Condition {
		was, is := meta.FindStatusCondition(before.Conditions, conditionType), meta.FindStatusCondition(after.Conditions, conditionType)
		if is == nil || is.Status != want || was != nil && was.Status == want && was.Reason == is.Reason {
			return nil
		}
		return is
	}
	for _, condition := range []*metav1.Condition{
		became(v1alpha1.ConditionStalled, metav1.ConditionTrue), became(v1alpha1.ConditionStorageAvailable, metav1.ConditionFalse),
		became(v1alpha1.ConditionUnconfined, metav1.ConditionTrue),
	} {
		if condition == nil {
			continue
		}
		message := condition.Message
		if condition.Reason == v1alpha1.ReasonSetupFailed {
			// The other lines are a command's output, and Events have more readers than sessions do.
			message, _, _ = strings.Cut(message, "\n")
		}
		notices = append(notices, link.Notice{Warning: true, Reason: condition.Reason, Message: message})
	}
	if kept := became(v1alpha1.ConditionHibernated, metav1.ConditionFalse); kept != nil && saveFailed(kept.Reason) {
		notices = append(notices, link.Notice{Warning: true, Reason: kept.Reason, Message: kept.Message})
	}
	if moved := became(v1alpha1.ConditionHibernated, metav1.ConditionTrue); moved != nil {
		notices = append(notices, link.Notice{Reason: moved.Reason, Message: moved.Message})
	}
	if ready := became(v1alpha1.ConditionReady, metav1.ConditionTrue); ready != nil && ready.Reason != v1alpha1.ReasonHibernated {
		notices = append(notices, link.Notice{Reason: ready.Reason, Message: ready.Message})
	}
	return notices
}

func (r *reconciler) tell(session *v1alpha1.AgentSession, notice link.Notice) {
	eventType := corev1.EventTypeNormal
	if notice.Warning {
		eventType = corev1.EventTypeWarning
	}
	// The recorder folds Events that differ only in their text into one, so the action tells them apart.
	action := "Reconcile"
	if notice.Seq != 0 {
		action = "Journal/" + strconv.FormatInt(notice.Seq, 10)
	}
	r.recorder.Eventf(session, nil, eventType, notice.Reason, action, "%s", clip.Ellipsis(notice.Message, maxNoteBytes))
}

// logTransitions logs a stall's reason and not its message, which may quote a file, a server or a command of the conversation.
func (c *conclusion) logTransitions(logger logr.Logger) {
	before, after := &c.seen.stored.Status, &c.session.Status
	switch was, is := stallReason(before), stallReason(after); {
	case is == was:
	case is != "":
		logger.Info("stalled", "reason", is, "pod", after.PodName)
	default:
		logger.Info("no longer stalled", "reason", was, "after", c.seen.stalledFor().Round(time.Second).String())
	}
	if after.Phase != before.Phase && (after.Phase == v1alpha1.SessionClosed || after.Phase == v1alpha1.SessionSuspended) {
		logger.Info("stopped", "phase", after.Phase)
	}
}
