package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
)

const (
	sessions    = "agentsessions"
	sessionKind = "AgentSession"
)

// Session is a handle on one session. It holds no state, and is safe for concurrent use.
type Session struct {
	client *Client
	name   string
	// patience limits each wait, unless it is 0.
	patience time.Duration
}

// Session returns a handle on a session, without checking that it exists.
func (c *Client) Session(name string) *Session { return &Session{client: c, name: name} }

// Name is the session's name.
func (s *Session) Name() string { return s.name }

// Get reads the session.
func (s *Session) Get(ctx context.Context) (*v1alpha1.AgentSession, error) {
	return into[v1alpha1.AgentSession](ctx, s.client.request(http.MethodGet, sessions).Name(s.name), sessionKind)
}

// Delete deletes the session, and its volume or snapshot unless that is retained.
func (s *Session) Delete(ctx context.Context) error {
	request := s.client.request(http.MethodDelete, sessions).Name(s.name)
	return classifyRequest(request, request.Do(ctx).Error())
}

// commands are the fields of a spec that one write sets. JSON leaves out the others.
type commands struct {
	Suspend      *bool  `json:"suspend,omitempty"`
	Closed       bool   `json:"closed,omitempty"`
	BreakerReset string `json:"breakerReset,omitempty"`
}

// Suspend has the session give up its pod, and returns when it has. A running turn pauses.
func (s *Session) Suspend(ctx context.Context) error {
	return s.command(ctx, commands{Suspend: new(true)}, func(session *v1alpha1.AgentSession) bool {
		return !session.Spec.Suspend || stopped(session)
	})
}

// Resume undoes Suspend.
func (s *Session) Resume(ctx context.Context) error {
	return s.command(ctx, commands{Suspend: new(false)}, func(*v1alpha1.AgentSession) bool { return true })
}

// Close ends the conversation for good, and returns when the pod has gone. The history stays readable.
func (s *Session) Close(ctx context.Context) error {
	return s.command(ctx, commands{Closed: true}, func(session *v1alpha1.AgentSession) bool {
		return session.Status.Phase == v1alpha1.SessionClosed
	})
}

// ResetBreaker closes the breaker and ends all cooldowns. A suspended session does so on waking.
func (s *Session) ResetBreaker(ctx context.Context) error {
	return s.command(ctx, commands{BreakerReset: randomName()}, func(session *v1alpha1.AgentSession) bool {
		breaker := session.Status.Breaker
		return breaker == nil || breaker.LastReset == session.Spec.BreakerReset || stopped(session)
	})
}

// suspended reports whether a session will do nothing more until someone resumes it.
func suspended(session *v1alpha1.AgentSession) bool {
	return session.Spec.Suspend && !session.Spec.Closed && session.Status.Phase == v1alpha1.SessionSuspended
}

func errSuspended(session *v1alpha1.AgentSession) error {
	return failure(ErrSuspended, "session %q is suspended: resume it first", session.Name)
}

func stopped(session *v1alpha1.AgentSession) bool {
	return session.Status.Phase == v1alpha1.SessionSuspended || session.Status.Phase == v1alpha1.SessionClosed
}

func (s *Session) command(ctx context.Context, spec commands, done func(*v1alpha1.AgentSession) bool) error {
	written, err := patch(ctx, s, types.MergePatchType, manager{}, document[commands]{Spec: &spec})
	if err != nil {
		return err
	}
	err = s.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
		return session.Status.ObservedGeneration >= written.Generation && done(session), nil
	})
	if errors.Is(err, errOutOfPatience) {
		return errPending(s)
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("the request stays in the spec, but was not seen to take effect: %w", err)
	}
	return err
}

// document is a patch of a session. A UID or a resource version in it is a precondition.
type document[Spec any] struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Metadata   struct {
		Name            string    `json:"name,omitempty"`
		UID             types.UID `json:"uid,omitempty"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
	} `json:"metadata,omitzero"`
	Spec *Spec `json:"spec,omitempty"`
}

// manager is the field manager of a write. With force, it takes over fields that another manager owns. With a version, the
// write applies only to that version of the session.
type manager struct {
	name    string
	force   bool
	version string
}

func patch[Spec any](
	ctx context.Context, s *Session, how types.PatchType, owner manager, change document[Spec],
) (*v1alpha1.AgentSession, error) {
	body, err := json.Marshal(change)
	if err == nil && how == types.ApplyPatchType {
		body, err = asYAML(body)
	}
	if err != nil {
		return nil, err
	}
	request := s.client.rest.Patch(how).Namespace(s.client.namespace).Resource(sessions).Name(s.name).Body(body)
	if owner.name != "" {
		request = request.Param("fieldManager", owner.name)
	}
	if owner.force {
		request = request.Param("force", "true")
	}
	return into[v1alpha1.AgentSession](ctx, request, sessionKind)
}

// entries is the part of a spec that many writers share.
type entries struct {
	Turns     []v1alpha1.Turn     `json:"turns,omitempty"`
	Approvals []v1alpha1.Approval `json:"approvals,omitempty"`
}

// own makes these the entries that an owner has in the spec. Each entry has an owner of its own, so
// adding and removing one touches no other, and never conflicts with another writer.
func (s *Session) own(ctx context.Context, uid types.UID, owner manager, spec *entries) (*v1alpha1.AgentSession, error) {
	change := document[entries]{APIVersion: v1alpha1.GroupVersion.String(), Kind: sessionKind, Spec: spec}
	change.Metadata.Name, change.Metadata.UID, change.Metadata.ResourceVersion = s.name, uid, owner.version
	return patch(ctx, s, types.ApplyPatchType, owner, change)
}

// disown removes what some owners have in a session's spec. It returns the generation after that, or 0
// if they have nothing.
func (s *Session) disown(ctx context.Context, session *v1alpha1.AgentSession, owners ...string) (generation int64, err error) {
	for _, owner := range owners {
		if !hasOwner(session, owner) {
			continue
		}
		written, err := s.own(ctx, session.UID, manager{name: owner}, nil)
		if err != nil {
			return 0, err
		}
		generation = written.Generation
	}
	return generation, nil
}

func hasOwner(session *v1alpha1.AgentSession, owner string) bool {
	return slices.ContainsFunc(session.ManagedFields, func(fields metav1.ManagedFieldsEntry) bool { return fields.Manager == owner })
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }
