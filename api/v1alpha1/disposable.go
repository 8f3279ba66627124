package v1alpha1

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These annotations are for a session that has answered one request. A further turn or a change of its spec ends their effect.
const (
	// AnnotationDisposable says that a session holds nothing that its client lacks, so it may expire soon after it falls asleep.
	// It counts only on a session that has a ttlAfterIdle.
	AnnotationDisposable = "parley.dev/disposable"
	// AnnotationOneShot says that a session is unlikely to be continued, so it may hibernate as soon as it falls asleep.
	// It counts only on a session that has no storage.hibernateAfter.
	AnnotationOneShot = "parley.dev/one-shot"
)

// MarkDisposable sets AnnotationDisposable for the session as it is now.
func (s *AgentSession) MarkDisposable() { s.mark(AnnotationDisposable) }

// Disposable reports whether the session was marked, and has had no further turn and no change of its spec since.
func (s *AgentSession) Disposable() bool { return s.marked(AnnotationDisposable) }

// MarkOneShot sets AnnotationOneShot for the session as it is now.
func (s *AgentSession) MarkOneShot() { s.mark(AnnotationOneShot) }

// OneShot is like Disposable, for AnnotationOneShot.
func (s *AgentSession) OneShot() bool { return s.marked(AnnotationOneShot) }

func (s *AgentSession) mark(annotation string) {
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotation, s.markValue())
}

func (s *AgentSession) marked(annotation string) bool {
	return s.Annotations[annotation] == s.markValue() && s.Status.TurnCount <= 1
}

func (s *AgentSession) markValue() string { return fmt.Sprintf("%s/%d", s.UID, s.Generation) }
