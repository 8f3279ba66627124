package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/inbox"
)

// Post is like Send, but the turn goes through the live API and never enters etcd. Send does the same for a private session.
// The turn's author is the caller. It needs the right to create agentsessions/turns.
func (s *Session) Post(ctx context.Context, turn v1alpha1.Turn) (*Turn, error) {
	return s.PostIfUID(ctx, turn, "")
}

// PostIfUID is Post with a precondition: a later session of the same name does not get the turn, and that is ErrNotFound.
func (s *Session) PostIfUID(ctx context.Context, turn v1alpha1.Turn, uid types.UID) (*Turn, error) {
	sending, err := s.prepare(turn, nil)
	if err != nil {
		return nil, err
	}
	return sending.conclude(ctx, sending.post(ctx, url.Values{"ifUID": {string(uid)}}))
}

// postStep is a step of a send to a private session, or of a turn that has tools.
func (s *sending) postStep(ctx context.Context, session *v1alpha1.AgentSession) (accepted bool, err error) {
	query := url.Values{"ifUID": {string(session.UID)}}
	if s.admit != nil && session.Status.Turn(s.name) == nil {
		if err := s.admit(session); err != nil {
			return false, err
		}
		query.Set("ifGeneration", strconv.FormatInt(session.Generation, 10))
		query.Set("ifTurnCount", strconv.FormatInt(session.Status.TurnCount, 10))
	}
	err = s.post(ctx, query)
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok && refused.ErrStatus.Code == http.StatusPreconditionFailed {
		// The watch will show the change.
		return false, nil
	}
	return err == nil, err
}

// post holds the turn, and resends it, until the session has accepted or refused it.
func (s *sending) post(ctx context.Context, query url.Values) error {
	var unanswered bool
	err := s.session.holding(ctx, func(ctx context.Context) error {
		_, err := postJSON(ctx, s.session, "turns", query, &inbox.Posted{Turn: s.entry, CallerTools: s.tools})
		unanswered = unanswered || err != nil && isTransient(err)
		return err
	})
	if !unanswered {
		return err
	}
	s.tried, s.unconfirmed = true, true
	if errors.Is(err, ErrClosed) || errors.Is(err, ErrSuspended) {
		// An attempt whose answer was lost may have come first.
		if session, _ := s.session.Get(ctx); session != nil && session.Status.Turn(s.name) != nil {
			return nil
		}
	}
	return err
}

// holding repeats a request through any outage. It gives up as a wait does: when the session is deleted, or stays stalled.
func (s *Session) holding(ctx context.Context, request func(context.Context) error) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	s.limitWait(ctx, giveUp)
	// A watch would add to the load that makes a post slow, so there is none until a post has failed or is very slow.
	watch := sync.OnceFunc(func() {
		go func() {
			err := s.await(ctx, func(*v1alpha1.AgentSession) (bool, error) { return false, nil })
			if _, stalled := errors.AsType[*StalledError](err); stalled || errors.Is(err, ErrNotFound) {
				giveUp(err)
			}
		}()
	})
	defer time.AfterFunc(s.client.StallPatience/2, watch).Stop()
	return retrying(ctx, func() error {
		err := request(ctx)
		if err != nil && isTransient(err) {
			watch()
		}
		return err
	})
}

// postable is what the live API takes as JSON.
type postable interface {
	inbox.Posted | v1alpha1.Approval | live.CallerResults
}

// refusals are the kinds of error for the live API's own reasons.
var refusals = map[string]error{
	live.ReasonNameReused: ErrNameReused, live.ReasonClosed: ErrClosed, live.ReasonSuspended: ErrSuspended,
	live.ReasonCallEnded: ErrCallEnded, live.ReasonCallAnswered: ErrCallAnswered,
}

func postJSON[T postable](ctx context.Context, s *Session, route string, query url.Values, posted *T) (*live.Receipt, error) {
	var body bytes.Buffer
	// Escaping HTML could take a text that is within its limit past that of a post.
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(posted); err != nil {
		return nil, &kindError{ErrInvalid, err}
	}
	response, err := s.call(ctx, http.MethodPost, route, query, bytes.NewReader(body.Bytes()))
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok && refusals[string(refused.ErrStatus.Reason)] != nil {
		return nil, &kindError{refusals[string(refused.ErrStatus.Reason)], refused}
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	receipt := &live.Receipt{}
	if err := json.NewDecoder(response.Body).Decode(receipt); err != nil {
		return nil, interruptedResponse(ctx, "reading the receipt", err)
	}
	return receipt, nil
}
