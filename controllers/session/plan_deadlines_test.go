package session

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
)

func TestADisposableSessionExpiresSoonUnlessSomeoneHasUsedIt(t *testing.T) {
	type claim = corev1.PersistentVolumeClaim
	const day = 24 * time.Hour
	for name, test := range map[string]struct {
		use  func(*v1alpha1.AgentSession, *claim)
		want time.Duration
	}{
		"left alone":         {func(*v1alpha1.AgentSession, *claim) {}, 10 * time.Minute},
		"sent a second turn": {func(s *v1alpha1.AgentSession, _ *claim) { s.Status.TurnCount++ }, day},
		"edited":             {func(s *v1alpha1.AgentSession, _ *claim) { s.Generation++ }, day},
		"restored":           {func(s *v1alpha1.AgentSession, _ *claim) { s.UID += "2" }, day},
		"given a file": {func(_ *v1alpha1.AgentSession, c *claim) {
			c.Annotations = map[string]string{children.AnnotationTransferUntil: "2020-01-01T00:00:00Z"}
		}, day},
		"woken from the bucket": {func(s *v1alpha1.AgentSession, c *claim) {
			beginWaking(s, &v1alpha1.Snapshot{}, time.Now())
			*c = *children.Claim(s)
		}, day},
	} {
		session := sessionFrom(t, "{spec: {ttlAfterIdle: 24h, idleTimeout: 5m, storage: {size: 1Gi}}, status: {turnCount: 1}}")
		volume := children.Claim(session)
		session.MarkDisposable()
		test.use(session, volume)
		assert.Equal(t, test.want, ttlOf(session, volume), name)
	}
}
