package scenario

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
)

// HibernateSoon has a session sleep after a second of idleness, and hibernate as soon as it sleeps.
func HibernateSoon(spec *v1alpha1.AgentSessionSpec) {
	spec.IdleTimeout, spec.Storage.HibernateAfter = &metav1.Duration{Duration: time.Second}, &metav1.Duration{}
}

// StayAwake undoes HibernateSoon. It wakes no session.
func StayAwake(spec *v1alpha1.AgentSessionSpec) {
	spec.IdleTimeout, spec.Storage.HibernateAfter = &metav1.Duration{Duration: time.Hour}, nil
}

// Hibernate moves a session to the bucket, and returns its status there. Once something wakes it, it stays awake.
func (s *Session) Hibernate() *v1alpha1.AgentSessionStatus {
	s.T.Helper()
	s.Edit(HibernateSoon)
	s.ForgetReaders()
	s.AwaitHibernation(v1alpha1.HibernationHibernated)
	s.Edit(StayAwake)
	return s.AwaitHibernation(v1alpha1.HibernationHibernated)
}

// ForgetReaders spares a test the minute for which a read or a post keeps the session's pod.
func (s *Session) ForgetReaders() {
	s.T.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null,%q:null,%q:null}}}`,
		children.AnnotationReadUntil, children.AnnotationTransferUntil, children.AnnotationPostUntil))
	for _, claim := range s.Claims() {
		require.NoError(s.T, client.IgnoreNotFound(s.Client.Patch(s.T.Context(), &claim, patch)))
	}
}

// AwaitHibernation waits for a state. The state "" is that of a session which has nothing in the bucket.
func (s *Session) AwaitHibernation(state v1alpha1.HibernationState) *v1alpha1.AgentSessionStatus {
	s.T.Helper()
	return s.Await(`the state of hibernation "`+string(state)+`"`, func(status *v1alpha1.AgentSessionStatus) bool {
		return status.HibernationState() == state
	})
}

// Claims returns the session's claims, those that are being deleted too.
func (s *Session) Claims() []corev1.PersistentVolumeClaim {
	s.T.Helper()
	var claims corev1.PersistentVolumeClaimList
	require.NoError(s.T,
		s.Client.List(s.T.Context(), &claims, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.LabelSession: s.Name}))
	return claims.Items
}
