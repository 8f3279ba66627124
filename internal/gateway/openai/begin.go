package openai

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/inbox"
)

// labelRequest is a digest of the request that made a session.
const labelRequest = "parley.dev/request"

// labelUnstored marks a session that is to go with its turn, which may take several requests.
const labelUnstored = "parley.dev/unstored"

// begin sends the messages to a new session.
func (a *turnRequest) begin(ctx context.Context, messages []message) (*run, error) {
	if sent, err := a.retryUnowned(ctx, messages); !errors.Is(err, errNoSession) {
		return sent, err
	}
	key, err := a.keyForNew(ctx)
	if err != nil {
		return nil, err
	}
	turn, err := a.turn(key, messages)
	if err != nil {
		return nil, err
	}
	defaults, err := a.client.SessionDefaults(ctx, a.agent)
	if err != nil {
		return nil, err
	}
	object := exchange.NewSession(a.origin, a.agent, a.owner(), defaults)
	a.setMemoryScope(object, a.user)
	object.Name, object.Labels[labelRequest] = turn.Name, a.requestDigest(key, turn)
	if a.unstored {
		object.Labels[labelUnstored] = "true"
	}
	if a.resent {
		if made, err := a.client.SessionsWith(ctx, labels.SelectorFromSet(object.Labels)); err != nil {
			return nil, err
		} else if slices.ContainsFunc(made.Items, func(other v1alpha1.AgentSession) bool { return other.Spec.Owner == a.owner() }) {
			return nil, errResent
		}
	}
	// A request that is cut short may still create a session, whose name would then be unknown.
	creating, done := exchange.CleanupContext(ctx)
	defer done()
	session, err := a.client.Create(creating, object)
	created := err == nil
	if errors.Is(err, client.ErrConflict) && a.keyed() {
		session = a.client.Session(turn.Name)
	} else if err != nil {
		return nil, err
	}
	sent, err := a.sendFirst(ctx, session, turn, messages, object.Spec.Owner, object.Labels[labelRequest])
	if err != nil && created && !a.shouldKeep(ctx, session, err) {
		exchange.Discard(ctx, session)
	}
	return sent, err
}

func (a *turnRequest) requestDigest(key exchange.DigestKey, turn *v1alpha1.Turn) string {
	return key.Digest(a.scope, a.user, a.agent, inbox.Digest(turn))
}

// retryUnowned honours an idempotency key that began a session before the gateway made private ones.
func (a *turnRequest) retryUnowned(ctx context.Context, messages []message) (*run, error) {
	if a.shared || !a.keyed() {
		return nil, errNoSession
	}
	handle := a.client.Session(a.turnName(nil))
	switch session, err := handle.Get(ctx); {
	case errors.Is(err, client.ErrNotFound) || err == nil && !a.hasOwnScope(session, a.user):
		return nil, errNoSession
	case err != nil:
		return nil, err
	}
	turn, err := a.turn(nil, messages)
	if err != nil {
		return nil, err
	}
	return a.sendFirst(ctx, handle, turn, messages, "", a.requestDigest(nil, turn))
}

func (a *turnRequest) sendFirst(
	ctx context.Context, handle *client.Session, turn *v1alpha1.Turn, messages []message, owner, request string,
) (*run, error) {
	session, err := handle.Get(ctx)
	if err != nil {
		return nil, err
	}
	// Anyone can give a session of their own the name and the labels of one that has expired.
	if session.Spec.Owner != owner || session.Labels[labelRequest] != request {
		return nil, errKeyReused
	}
	if listedTurn(session, turn.Name) == nil {
		if err := upload(ctx, handle, messages); err != nil {
			return nil, err
		}
	}
	a.releaseBody()
	return a.send(ctx, session, turn, nil)
}

// shouldKeep reports whether a new session stays after its first send has failed. Only the session can tell
// a retry that its prompt has arrived, and only its log has the prompt of a cancelled turn.
func (a *turnRequest) shouldKeep(ctx context.Context, handle *client.Session, failure error) bool {
	if a.unstored {
		return false
	}
	if a.keyed() && !errors.Is(failure, client.ErrInvalid) && !errors.Is(failure, client.ErrForbidden) {
		// A duplicate may be sending the turn at this moment.
		return true
	}
	ctx, done := exchange.CleanupContext(ctx)
	defer done()
	session, err := handle.Get(ctx)
	if err != nil {
		return true
	}
	// A session that cannot start has no log to keep its prompt in.
	_, stalled := errors.AsType[*client.StalledError](failure)
	return session.Status.TurnCount > 0 || len(session.Spec.Turns) > 0 && !stalled
}
