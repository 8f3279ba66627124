package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
)

// SessionsWith lists the sessions whose labels match.
func (c *Client) SessionsWith(ctx context.Context, selector labels.Selector) (*v1alpha1.AgentSessionList, error) {
	return into[v1alpha1.AgentSessionList](ctx,
		c.request(http.MethodGet, sessions).Param("labelSelector", selector.String()), "AgentSessionList")
}

// Edit writes what change does to the session's labels, annotations or settings, and returns the result without waiting
// for it to take effect. If the write conflicts with another, change is called again.
func (s *Session) Edit(ctx context.Context, change func(*v1alpha1.AgentSession)) (*v1alpha1.AgentSession, error) {
	return s.edit(ctx, func(session *v1alpha1.AgentSession) error {
		change(session)
		return nil
	})
}

// edit is Edit with a change that can fail, in which case nothing is written.
func (s *Session) edit(ctx context.Context, change func(*v1alpha1.AgentSession) error) (*v1alpha1.AgentSession, error) {
	for {
		session, err := s.Get(ctx)
		if err != nil {
			return nil, err
		}
		edited := session.DeepCopy()
		if err := change(edited); err != nil {
			return nil, err
		}
		if err := checkSessionText(edited); err != nil {
			return nil, err
		}
		// That puts the version in the patch, where it is a precondition.
		session.ResourceVersion = ""
		body, err := difference(session, edited)
		if err != nil {
			return nil, err
		}
		request := s.client.rest.Patch(types.MergePatchType).Namespace(s.client.namespace).Resource(sessions).Name(s.name).Body(body)
		if edited, err = into[v1alpha1.AgentSession](ctx, request, sessionKind); !errors.Is(err, ErrConflict) {
			return edited, err
		}
	}
}

// difference is a merge patch, which leaves alone the fields that this version of the client does not know.
func difference(before, after *v1alpha1.AgentSession) ([]byte, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}
