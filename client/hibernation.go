package client

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
)

// Hibernated reports whether a session is in the bucket, and is not waking. Its history is read from there.
// A turn, or any use of its files or attachments, wakes it.
func Hibernated(session *v1alpha1.AgentSession) bool {
	return session.Status.Snapshot() != nil && !waking(session)
}

// WakeProgress says in a sentence how far a session is on its way back from the bucket. It is "" unless the session is waking.
func WakeProgress(session *v1alpha1.AgentSession) string {
	if !waking(session) {
		return ""
	}
	if ready := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionReady); ready != nil &&
		ready.Status == metav1.ConditionFalse {
		return ready.Message
	}
	return "Waking the session from hibernation."
}

func waking(session *v1alpha1.AgentSession) bool {
	return session.Status.HibernationState() == v1alpha1.HibernationWaking
}

// awaitRestore follows a request that the live API could not answer, as it cannot if a restore outlasts its timeout.
// It returns nil once such a restore has finished, and the request's own error if there is none.
func (s *Session) awaitRestore(ctx context.Context, unavailable error) error {
	session, err := s.Get(ctx)
	if err != nil || !waking(session) {
		return unavailable
	}
	err = s.await(ctx, func(latest *v1alpha1.AgentSession) (bool, error) {
		session = latest
		return !waking(latest), nil
	})
	if errors.Is(err, ErrForbidden) || err == nil && Hibernated(session) {
		return unavailable
	}
	return err
}

// wakeForUpload returns once a session that is in the bucket has a volume again. An upload cannot be repeated, so a read
// does the waiting. If the caller may not make that read, the upload wakes the session itself.
func (s *Session) wakeForUpload(ctx context.Context) error {
	session, err := s.Get(ctx)
	if err != nil || session.Status.Snapshot() == nil || session.Spec.Suspend || session.Spec.Closed {
		return nil //nolint:nilerr // the upload meets the same failure, or needs no right to get the session
	}
	// No session has this attachment, but only the volume can say so.
	content, err := s.OpenAttachment(ctx, "sha256:"+strings.Repeat("0", 64))
	switch {
	case err == nil:
		return content.Close()
	case errors.Is(err, ErrNotFound) || errors.Is(err, ErrForbidden):
		return nil
	}
	return err
}
