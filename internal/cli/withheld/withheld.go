// Package withheld reads from the live API the text that a private session's status leaves out. Where that fails, the status
// stays as it is, because it says how to read the rest.
package withheld

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// stallTimeout keeps a live API that hangs from holding up what status does say.
const stallTimeout = 5 * time.Second

// Stall returns the session with the whole cause of its stall in its conditions. It wakes no session.
func Stall(ctx context.Context, s *client.Session, session *v1alpha1.AgentSession) *v1alpha1.AgentSession {
	if !session.Private() || !meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionStalled) {
		return session
	}
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	stall, _ := s.Stall(ctx)
	if stall == nil {
		return session
	}
	session = session.DeepCopy()
	for i := range session.Status.Conditions {
		if condition := &session.Status.Conditions[i]; condition.Reason == stall.Reason {
			condition.Message = stall.Message
		}
	}
	return session
}

// Calls reads the pending calls of one session. It keeps them, because a read gives a sleeping session a pod.
type Calls struct {
	known []live.PendingCall
}

// Pending returns the session's status.pendingApprovals, with each call's input and its child's label.
// If the live API fails, the calls come as status has them, with the error.
func (c *Calls) Pending(ctx context.Context, s *client.Session, session *v1alpha1.AgentSession) ([]v1alpha1.PendingApproval, error) {
	pending := slices.Clone(session.Status.PendingApprovals)
	if !session.Private() || c.fill(pending) {
		return pending, nil
	}
	var err error
	c.known, err = s.PendingCalls(ctx)
	c.fill(pending)
	return pending, err
}

func (c *Calls) fill(pending []v1alpha1.PendingApproval) (complete bool) {
	complete = true
	for i := range pending {
		at := slices.IndexFunc(c.known, func(call live.PendingCall) bool { return call.ID == pending[i].ID })
		if at < 0 {
			complete = false
			continue
		}
		pending[i].Input, pending[i].Delegate, pending[i].InputTruncated = c.known[at].Input, c.known[at].Delegate, false
	}
	return complete
}
