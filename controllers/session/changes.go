package session

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

// closingPatience is how long a close waits for a new pod to list what the turn in progress changed.
const closingPatience = 2 * time.Minute

// owesChanges reports whether a turn has run tools, so that its end needs a sandbox to list its changes.
func owesChanges(status *v1alpha1.AgentSessionStatus) bool {
	turn := runningTurn(status)
	return turn != nil && turn.Usage != nil && turn.Usage.ToolCalls > 0
}

// keepSandbox gives such a turn a sandbox even when there is no binding to ask for one.
func (p *pass) keepSandbox(ctx context.Context) error {
	status := &p.session.Status
	if p.binding != nil || !owesChanges(status) || status.Agent == nil {
		return nil
	}
	// The pod may need its last Agent's tolerations, runtime class or pull secrets.
	var agent v1alpha1.Agent
	if err := p.client.Get(ctx, types.NamespacedName{Namespace: p.key.Namespace, Name: status.Agent.Name}, &agent); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the session's last Agent: %w", err)
	}
	p.shape.ForFiles, p.shape.Pod = true, agent.Spec.Pod
	return nil
}

// closingNeedsPod reports whether a close should wait for such a turn's end. Each generation gets one
// pod and limited time, so that a pod which cannot start does not keep the session open.
func (p *pass) closingNeedsPod() bool {
	switch {
	case !closed(p.session) || !owesChanges(&p.session.Status) || ephemeral(p.session):
		return false
	case p.pod == nil:
		return p.stored.Status.ObservedGeneration != p.session.Generation
	}
	return !p.reached(p.pod.CreationTimestamp.Add(closingPatience))
}
