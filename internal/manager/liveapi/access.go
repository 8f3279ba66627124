package liveapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/memoryscope"
)

// The checks in this file are those that config/admission makes of a write.

// audience says who may use a route of a private session, if RBAC allows it too.
type audience int

const (
	// members are the owner, those in sharedWith and the holders of "administer".
	members audience = iota
	// membersAndApprovers adds the holders of "approve".
	membersAndApprovers
)

func isMember(caller user.Info, session *v1alpha1.AgentSession) bool {
	return session.Spec.Owner == caller.GetName() || slices.ContainsFunc(session.Spec.SharedWith, func(name string) bool {
		return name == caller.GetName() || slices.Contains(caller.GetGroups(), name)
	})
}

// actsFor reports whether the caller may act for the trigger that made the session, as the trigger program does.
func (g *guard) actsFor(ctx context.Context, caller user.Info, session *v1alpha1.AgentSession) (bool, error) {
	trigger := session.Spec.Trigger
	if trigger == nil {
		return false, nil
	}
	return g.holds(ctx, caller, v1alpha1.VerbAct, "agenttriggers", client.ObjectKey{Namespace: session.Namespace, Name: trigger.Name})
}

// isTriggerProgram knows the program as the policy parley-trigger-program does: by its account's name, in any namespace.
func isTriggerProgram(caller user.Info) bool {
	return strings.HasPrefix(caller.GetName(), "system:serviceaccount:") && strings.HasSuffix(caller.GetName(), ":parley-triggers")
}

func (g *guard) authorizeAccess(ctx context.Context, caller user.Info, session *v1alpha1.AgentSession, open audience) error {
	// The program takes requests from outside the cluster, and RBAC cannot keep it to some sessions.
	if session.Spec.Trigger == nil && isTriggerProgram(caller) {
		return refusal(http.StatusForbidden, "the trigger program uses only the sessions of triggers, and session %q is none", session.Name)
	}
	if !session.Private() || isMember(caller, session) {
		return nil
	}
	if acts, err := g.actsFor(ctx, caller, session); acts || err != nil {
		return err
	}
	verbs := []string{"administer"}
	if open == membersAndApprovers {
		verbs = []string{"approve", "administer"}
	}
	for _, verb := range verbs {
		if allowed, err := g.holds(ctx, caller, verb, "agentsessions", client.ObjectKeyFromObject(session)); allowed || err != nil {
			return err
		}
	}
	return refusal(http.StatusForbidden, "session %q is private to %q, who has not shared it with user %q",
		session.Name, session.Spec.Owner, caller.GetName())
}

// watchAccess ends the call when its caller loses access, because a stream or a copy may last for hours.
func (c *call) watchAccess(ctx context.Context, session *v1alpha1.AgentSession, open audience, end context.CancelCauseFunc) {
	key := client.ObjectKeyFromObject(session)
	for ctx.Err() == nil {
		changed, stop := c.changes.after(key)
		cached := &v1alpha1.AgentSession{}
		if c.Cache.Get(ctx, key, cached, client.UnsafeDisableDeepCopy) == nil && cached.UID == session.UID && newer(cached, session) {
			session = cached
		}
		// A review that could not be made takes nothing away. It is made again.
		if err := c.guard.authorizeAccess(ctx, c.caller, session, open); apierrors.IsForbidden(err) {
			end(err)
		}
		select {
		case <-changed:
		case <-time.After(allowCacheTTL):
		case <-ctx.Done():
		}
		stop()
	}
}

// explain returns the loss of access, if that is what made the call fail.
func (c *call) explain(err error) error {
	if cause := context.Cause(c.r.Context()); err != nil && cause != nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

func (g *guard) authorizeApproval(ctx context.Context, caller user.Info, session *v1alpha1.AgentSession) error {
	if allowed, err := g.holds(ctx, caller, "approve", "agentsessions", client.ObjectKeyFromObject(session)); allowed || err != nil {
		return err
	}
	return refusal(http.StatusForbidden, `user %q may not decide on the tool calls of this session: that takes the verb "approve" on `+
		"agentsessions.parley.dev, which the role parley-approver has", caller.GetName())
}

func (g *guard) mayUseScope(ctx context.Context, caller user.Info, namespace, scope string) (bool, error) {
	if memoryscope.BelongsTo(scope, caller.GetName()) {
		return true, nil
	}
	return g.holds(ctx, caller, "use", "memoryscopes", client.ObjectKey{Namespace: namespace, Name: scope})
}

// requireScope is for a call that adds to the conversation, which the model answers from the memory and may save in it.
func (c *call) requireScope() error {
	scope := c.session.Spec.MemoryScope
	if scope == "" {
		return nil
	}
	if allowed, err := c.guard.mayUseScope(c.r.Context(), c.caller, c.session.Namespace, scope); allowed || err != nil {
		return err
	}
	if acts, err := c.guard.actsFor(c.r.Context(), c.caller, c.session); acts || err != nil {
		return err
	}
	return refusal(http.StatusForbidden, `user %q may not use the memory scope %q of session %q: that takes the verb "use" on that name `+
		"of memoryscopes.parley.dev. Remove spec.memoryScope, or ask an administrator", c.caller.GetName(), scope, c.session.Name)
}
