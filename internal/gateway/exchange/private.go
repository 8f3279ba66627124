package exchange

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// DigestKey is the caller's key for digests that are stored with a private session. It is nil for a session with no owner,
// whose text is no secret in its namespace.
type DigestKey []byte

// NewHash returns an HMAC, or with no key a plain hash.
func (k DigestKey) NewHash() hash.Hash {
	if k == nil {
		return sha256.New()
	}
	return hmac.New(sha256.New, k)
}

// Digest fits in a name or a label. No two lists of parts give the hash the same input.
func (k DigestKey) Digest(parts ...string) string {
	hash := k.NewHash()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// CannotBePrivate adds the remedy to an error that rules out a private session.
func CannotBePrivate(err error, remedy string) error {
	forbidden := errors.Is(err, client.ErrForbidden)
	if forbidden {
		remedy = "If that is not your namespace, name yours in the header Parley-Namespace. " + remedy
	}
	if forbidden || errors.Is(err, client.ErrUnavailable) {
		return fmt.Errorf("%w. A private session needs the live API, and the right to post turns to it. %s", err, remedy)
	}
	return err
}

// Send is SendIf. It also finds a turn that a private session took before it was closed or suspended, when the live API
// refuses even a repeated post.
func Send(ctx context.Context, s *client.Session, turn v1alpha1.Turn, admit func(*v1alpha1.AgentSession) error) (*client.Turn, error) {
	return SendWithTools(ctx, s, turn, nil, admit)
}

// SendWithTools is Send for a turn with tools that its caller runs. They may be nil.
func SendWithTools(
	ctx context.Context, s *client.Session, turn v1alpha1.Turn, tools *live.CallerTools, admit func(*v1alpha1.AgentSession) error,
) (*client.Turn, error) {
	sent, refusal := s.SendWithTools(ctx, turn, tools, admit)
	if turn.Name == "" || !errors.Is(refusal, client.ErrClosed) && !errors.Is(refusal, client.ErrSuspended) {
		return sent, refusal
	}
	if session, err := s.Get(ctx); err != nil || !session.Private() || session.Status.Turn(turn.Name) == nil {
		return nil, refusal
	}
	switch same, err := SamePrompt(ctx, s.Turn(turn.Name), &turn); {
	case err != nil:
		return nil, err
	case !same:
		return nil, client.ErrNameReused
	}
	return s.Turn(turn.Name), nil
}

// SamePrompt asks the live API whether an accepted turn has this prompt and these attachments.
func SamePrompt(ctx context.Context, accepted *client.Turn, turn *v1alpha1.Turn) (bool, error) {
	result, err := accepted.Result(ctx)
	if err != nil {
		return false, err
	}
	sameFile := func(a live.Attachment, b v1alpha1.Attachment) bool { return a.Name == b.Name && a.Digest == b.Digest }
	return result.Prompt == turn.Prompt && slices.EqualFunc(result.Attachments, turn.Attachments, sameFile), nil
}
