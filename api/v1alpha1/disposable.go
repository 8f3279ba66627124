package v1alpha1

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationDisposable says that a session holds nothing that its client lacks, so it may expire soon after it falls asleep.
// It counts only on a session that has a ttlAfterIdle.
const AnnotationDisposable = "parley.dev/disposable"

// MarkDisposable sets AnnotationDisposable for the session as it is now.
func (s *AgentSession) MarkDisposable() {
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, AnnotationDisposable, s.disposableMark())
}

// Disposable reports whether the session was marked, and has had no further turn and no change of its spec since.
func (s *AgentSession) Disposable() bool {
	return s.Annotations[AnnotationDisposable] == s.disposableMark() && s.Status.TurnCount <= 1
}

func (s *AgentSession) disposableMark() string { return fmt.Sprintf("%s/%d", s.UID, s.Generation) }
