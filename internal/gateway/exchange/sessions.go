package exchange

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

const (
	// LabelOrigin is on every session that a route makes for a client that will not delete it, and says which route did.
	LabelOrigin = "parley.dev/origin"
	// UnnamedSession stands for a session that has no name yet, in a request for the caller's digest key.
	UnnamedSession = "-"

	// Most such sessions answer one request, so only one that is continued is kept for long.
	initialTTL   = 24 * time.Hour
	continuedTTL = 7 * 24 * time.Hour
)

// SessionDefaults are the settings of such a session whose Agent has no sessionDefaults.
var SessionDefaults = v1alpha1.SessionDefaults{
	Storage:     v1alpha1.DefaultStorage{Size: new(resource.MustParse("1Gi"))},
	IdleTimeout: &metav1.Duration{Duration: 5 * time.Minute}, TTLAfterIdle: &metav1.Duration{Duration: initialTTL},
}

// NewSession returns a session that expires. The Agent's defaults come before SessionDefaults.
func NewSession(origin, agent, owner string, defaults v1alpha1.SessionDefaults) *v1alpha1.AgentSession {
	session := &v1alpha1.AgentSession{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{LabelOrigin: origin}},
		Spec:       v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: agent}, Owner: owner},
	}
	client.ApplyDefaults(&session.Spec, defaults)
	client.ApplyDefaults(&session.Spec, SessionDefaults)
	return session
}

// HasInitialTTL reports whether a session from NewSession has the TTL of SessionDefaults.
func HasInitialTTL(session *v1alpha1.AgentSession) bool {
	return session.Labels[LabelOrigin] != "" && session.Spec.TTLAfterIdle != nil && session.Spec.TTLAfterIdle.Duration == initialTTL
}

// ContinuedTTL is for a session that is continued: its Agent's default TTL, or else the gateway's longer one.
func ContinuedTTL(defaults v1alpha1.SessionDefaults) *metav1.Duration {
	return cmp.Or(defaults.TTLAfterIdle.DeepCopy(), &metav1.Duration{Duration: continuedTTL})
}

// OpenSession reads a session. Another user's private session is ErrNotFound, since its ids are no secret.
func OpenSession(ctx context.Context, c *client.Client, name string) (*v1alpha1.AgentSession, error) {
	session, err := c.Session(name).Get(ctx)
	if err != nil {
		return nil, err
	}
	switch member, err := c.IsMember(ctx, session); {
	case err != nil:
		return nil, err
	case !member:
		return nil, client.ErrNotFound
	}
	return session, nil
}

// CleanupContext returns a context for a request that must be made even if the caller has hung up.
func CleanupContext(ctx context.Context) (context.Context, func()) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// Cancel stops a turn that nobody waits for. It ignores a failure, because the turn's timeout still applies.
func Cancel(ctx context.Context, turn *client.Turn) {
	ctx, done := CleanupContext(ctx)
	defer done()
	_ = turn.Cancel(ctx)
}

// Discard deletes a session that nobody will use. It ignores a failure, because the session's TTL still applies.
func Discard(ctx context.Context, session *client.Session) {
	ctx, done := CleanupContext(ctx)
	defer done()
	_ = session.Delete(ctx)
}
