package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/inbox"
	"parley.dev/parley/internal/protocol/nesting"
)

const (
	origin                 = "mcp"
	maxRequestIDCharacters = 255
)

var errTooDeep = fmt.Errorf("the task was not started: agents may hand a task on only %d deep, and you are at that depth. "+
	"Do the work yourself, or answer with what you have", nesting.MaxDepth)

// asking is a task on its way to a session.
type asking struct {
	*call
	agent *v1alpha1.Agent
	turn  v1alpha1.Turn
	// session is the name of its session, and created is true if this call made that.
	session string
	created bool
	// inBucket is true if the task has to wake that session.
	inBucket bool
	// keyed is true if the caller gave a request_id. They can then find the task again, so no failure or hang-up cancels it.
	keyed bool
}

func (c *call) ask(agent *v1alpha1.Agent, input askInput) (*result, error) {
	if c.parent.Depth >= nesting.MaxDepth {
		return nil, errTooDeep
	}
	if utf8.RuneCountInString(input.RequestID) > maxRequestIDCharacters {
		return nil, fmt.Errorf("request_id has more than %d characters", maxRequestIDCharacters)
	}
	turn, err := inbox.Check(v1alpha1.Turn{Prompt: input.Prompt, Agent: agent.Name})
	if err != nil {
		return nil, err
	}
	requestID, wait := cmp.Or(input.RequestID, rand.Text()), waitOf(input.WaitSeconds)
	a := &asking{call: c, agent: agent, turn: turn, keyed: input.RequestID != ""}

	// However short the wait, the session gets time to accept the task.
	sending, done := c.within(max(wait, defaultWait))
	defer done()
	if err := a.prepare(sending, input.SessionID, requestID); err != nil {
		return nil, err
	}
	session := c.client.Session(a.session)
	stop := a.reportWake(sending, session)
	sent, err := exchange.Send(sending, session, a.turn, nil)
	stop()
	if err != nil && mustAnswer(sending) {
		return startingResult(a.session, a.turn.Name, requestID, wakeProgress(sending, session)), nil
	} else if err != nil {
		a.withdraw(session, err)
		return nil, err
	}

	outcome := (&task{call: c, session: session, turn: sent}).follow(wait)
	if c.ctx.Err() != nil && !mustAnswer(c.ctx) && !a.keyed {
		exchange.Cancel(c.ctx, sent)
	}
	return outcome, nil
}

// prepare names the turn, and finds or makes its session. Both names derive from the request, so a repeat finds them again.
func (a *asking) prepare(ctx context.Context, sessionID, requestID string) error {
	key, err := a.digestKey(ctx, exchange.UnnamedSession, !a.shared)
	if err != nil {
		return exchange.CannotBePrivate(err, "To do without, start the gateway with --shared")
	}
	id := key.Digest(a.user, a.parent.Session, a.agent.Name, requestID, a.turn.Prompt)
	a.turn.Name, a.session = nesting.TurnName(a.parent.Depth+1, id), cmp.Or(sessionID, origin+"-"+id[:20])
	if sessionID != "" {
		return a.continueSession(ctx)
	}
	return a.createSession(ctx, key)
}

func (a *asking) createSession(ctx context.Context, key exchange.DigestKey) (err error) {
	owner := a.user
	if a.shared {
		owner = ""
	}
	wanted := exchange.NewSession(origin, a.agent.Name, owner, a.agent.Spec.SessionDefaults)
	wanted.Name = a.session
	maps.Copy(wanted.Labels, a.callLabels())
	switch {
	case a.parent.Session != "":
		// An Agent has one token for all of its users, so that token's memory scope would mix their notes.
		wanted.Labels[labelParent] = key.Digest(a.parent.Session, a.session)
	case !a.shared:
		if wanted.Spec.MemoryScope, err = a.client.OwnMemoryScope(ctx); err != nil {
			return err
		}
	}
	// A create that is cut short may still take effect, and nothing would then delete the session.
	creating, done := exchange.CleanupContext(ctx)
	defer done()
	_, err = a.client.Create(creating, wanted)
	a.created = err == nil
	if !errors.Is(err, client.ErrConflict) {
		return err
	}
	existing, err := a.client.Session(a.session).Get(ctx)
	// Anyone can give a session of their own the name of one that has expired.
	if err == nil && existing.Spec.Owner != owner {
		return fmt.Errorf("session %q is not the one that this request_id began: choose a new request_id", a.session)
	}
	return err
}

func (a *asking) continueSession(ctx context.Context) error {
	session, err := a.openSession(ctx, a.session)
	if err != nil {
		return err
	}
	if has := session.Spec.AgentRef.Name; has != a.agent.Name {
		return fmt.Errorf("session %q has the agent %q: continue it with %s, or leave out session_id", a.session, has, toolName(has))
	}
	a.inBucket = session.Status.Snapshot() != nil
	labels := a.callLabels()
	if len(labels) == 0 && !exchange.HasInitialTTL(session) {
		return nil
	}
	_, err = a.client.Session(a.session).Edit(ctx, func(session *v1alpha1.AgentSession) {
		if exchange.HasInitialTTL(session) {
			session.Spec.TTLAfterIdle = exchange.ContinuedTTL(a.agent.Spec.SessionDefaults)
		}
		if session.Labels != nil {
			maps.Copy(session.Labels, labels)
		}
	})
	return err
}

// withdraw follows a send that failed. It leaves nothing to run that the caller could not find again.
func (a *asking) withdraw(session *client.Session, failure error) {
	refused := errors.Is(failure, client.ErrInvalid) || errors.Is(failure, client.ErrForbidden)
	switch unconfirmed, isUnconfirmed := errors.AsType[*client.UnconfirmedError](failure); {
	case a.keyed && !refused:
	case a.created:
		exchange.Discard(a.ctx, session)
	case isUnconfirmed:
		exchange.Cancel(a.ctx, unconfirmed.Turn)
	default:
		exchange.Cancel(a.ctx, session.Turn(a.turn.Name))
	}
}
