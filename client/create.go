package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

// Create creates a session. One with no name is named after its agent. An Agent that does not exist,
// or lacks a provider that the session names, is refused before anything is created. So is a storage
// size above the Agent's limit.
//
// The storage size, hibernateAfter, idleTimeout and ttlAfterIdle that the session leaves unset come from the Agent's
// sessionDefaults. A caller who may not read the Agent gets neither these checks nor its defaults.
//
// For a private session, set spec.owner to the result of WhoAmI. Its turns are then posted in order, and Create returns
// when the session has accepted them all. If that fails, the session is deleted.
func (c *Client) Create(ctx context.Context, session *v1alpha1.AgentSession) (*Session, error) {
	if err := checkSessionText(session); err != nil {
		return nil, err
	}
	session = session.DeepCopy()
	posts, err := takePosts(session)
	if err != nil {
		return nil, err
	}
	if err := c.completeSpec(ctx, &session.Spec); err != nil {
		return nil, err
	}
	for i := range session.Spec.Turns {
		if err := c.sign(ctx, &session.Spec.Turns[i]); err != nil {
			return nil, err
		}
	}
	if session.Name == "" && session.GenerateName == "" {
		session.GenerateName = strings.ToLower(session.Spec.AgentRef.Name) + "-"
	}
	created, err := writeWithGrace(ctx, func(ctx context.Context) (*v1alpha1.AgentSession, error) {
		return into[v1alpha1.AgentSession](ctx, c.request(http.MethodPost, sessions).Body(session), sessionKind)
	})
	if err != nil {
		return nil, err
	}
	s := c.Session(created.Name)
	if created.Spec.Owner != session.Spec.Owner {
		// The API server drops a field that its schema lacks, which would leave the session open to its namespace.
		err = failure(ErrInvalid, "the cluster did not store spec.owner, so the session would not be private: upgrade Parley's CRDs")
	} else {
		err = s.postAll(ctx, created, posts)
	}
	if err != nil {
		return nil, errors.Join(err, cleanUp(ctx, s.Delete))
	}
	return s, nil
}

// takePosts removes the prompts from a private session's spec, and returns them as turns to post. Only cancels stay.
func takePosts(session *v1alpha1.AgentSession) (posts []v1alpha1.Turn, err error) {
	if !session.Private() {
		return nil, nil
	}
	var cancels []v1alpha1.Turn
	for i, turn := range session.Spec.Turns {
		if turn.Cancel {
			cancels = append(cancels, v1alpha1.Turn{Name: turn.Name, Cancel: true, CancelledBy: turn.CancelledBy})
			continue
		}
		if turn.Name == "" {
			return nil, failure(ErrInvalid, "spec.turns[%d] has no name", i)
		}
		if turn, err = checkTurn(turn); err != nil {
			return nil, fmt.Errorf("spec.turns[%d]: %w", i, err)
		}
		posts = append(posts, turn)
	}
	session.Spec.Turns = cancels
	switch {
	case len(posts) > 0 && session.Spec.Closed:
		return nil, failure(ErrClosed, "a private session that is closed takes no turns: close it afterwards")
	case len(posts) > 0 && session.Spec.Suspend:
		return nil, failure(ErrSuspended, "a private session that is suspended takes no turns: suspend it afterwards")
	}
	return posts, nil
}

func (s *Session) postAll(ctx context.Context, session *v1alpha1.AgentSession, turns []v1alpha1.Turn) error {
	for _, turn := range turns {
		if _, err := (&sending{Turn: s.Turn(turn.Name), entry: turn}).postStep(ctx, session); err != nil {
			return fmt.Errorf("posting turn %q: %w", turn.Name, err)
		}
	}
	return nil
}

// Run asks an agent one thing, in a session that has no owner and that it deletes afterwards.
func (c *Client) Run(ctx context.Context, agent, prompt string) (*live.Turn, error) {
	session, err := c.Create(ctx, &v1alpha1.AgentSession{Spec: v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: agent}}})
	if err != nil {
		return nil, err
	}
	result, err := session.Ask(ctx, prompt)
	return result, errors.Join(err, cleanUp(ctx, session.Delete))
}
