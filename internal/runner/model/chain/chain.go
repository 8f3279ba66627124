package chain

import (
	"context"
	"errors"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/provider"
)

// Session is what a call needs from the conversation that it is for.
type Session interface {
	provider.Observer
	// Request returns the request, made to fit a provider, or the reason why no more calls may be made.
	Request(ctx context.Context, to *link.Provider) (provider.Request, error)
	// Shrink makes the request smaller after an overflow, and reports whether it could.
	Shrink(ctx context.Context, to *link.Provider) (bool, error)
	// Discard withdraws what a failed attempt streamed, and counts what it spent.
	Discard(failed Answer) error
	// AnnounceRetry records a wait that is long enough for a person to notice.
	AnnounceRetry(Retry) error
	// UpdateChain applies a change to the stored state, and returns the new state.
	UpdateChain(change func(State) State) (State, error)
}

// Admitter decides when a model may be called.
type Admitter interface {
	// Admit waits until the request may be sent. It may wrap the request's BeforeSend, which must be set.
	// done must be called with what the call used.
	Admit(ctx context.Context, to *link.Provider, request *provider.Request) (done func(conversation.Usage), err error)
}

// Chain is the providers of one binding, in order.
type Chain struct {
	Clients []*provider.Client
	// Jitter returns a random number in [0, 1).
	Jitter func() float64
	// Admitter is nil if every call may be made.
	Admitter Admitter
}

// Answer is a reply, and who gave it.
type Answer struct {
	provider.Reply
	Provider string
}

// Twin returns a second chain of the same providers, for calls that run in parallel with this one's.
func (c *Chain) Twin() *Chain {
	twin := &Chain{Jitter: c.Jitter, Admitter: c.Admitter}
	for _, client := range c.Clients {
		twin.Clients = append(twin.Clients, client.Twin())
	}
	return twin
}

// Close drops every connection.
func (c *Chain) Close() {
	for _, client := range c.Clients {
		client.Close()
	}
}

// Call gets one answer, walking the chain forward as providers fail. If the context ends, the answer
// holds what had arrived. The breaker and an exhausted chain give a *conversation.StopError.
func (c *Chain) Call(ctx context.Context, session Session) (Answer, error) {
	for attempt := 1; ; {
		state, err := session.UpdateChain(func(s State) State { return s })
		if err != nil {
			return Answer{}, err
		}
		if state.Open() {
			return Answer{}, conversation.Stop(conversation.BreakerOpen, "%s", state.Report().DescribeOpen())
		}
		client := c.Clients[state.Active]
		client.Restore(state.Providers[state.Active].Learned)
		request, err := session.Request(ctx, client.Effective())
		if err != nil {
			return Answer{}, err
		}
		reply, err := c.Send(ctx, client, request, session)
		if reply.Attempt == nil {
			return Answer{}, err
		}
		answer := Answer{Reply: reply, Provider: client.Name}
		failure, failed := errors.AsType[*provider.Error](err)
		if !failed {
			if err == nil {
				_, err = session.UpdateChain(state.whileActive(func(s State) State { return s.learned(client.Learned()).succeeded() }))
			}
			return answer, err
		}
		if err := session.Discard(answer); err != nil {
			return Answer{}, err
		}
		if attempt, err = c.recover(ctx, session, state, failure, attempt); err != nil {
			return Answer{}, err
		}
	}
}

// Send makes one attempt with any client, once it is admitted. If it is not, the reply has no Attempt.
func (c *Chain) Send(ctx context.Context, client *provider.Client, request provider.Request, to provider.Observer) (provider.Reply, error) {
	if c.Admitter == nil {
		return client.Call(ctx, request, to)
	}
	done, err := c.Admitter.Admit(ctx, client.Effective(), &request)
	if err != nil {
		return provider.Reply{}, err
	}
	reply, err := client.Call(ctx, request, to)
	done(reply.Usage)
	return reply, err
}

// recover prepares the next attempt after a failed one, and returns its number.
func (c *Chain) recover(ctx context.Context, session Session, state State, failure *provider.Error, attempt int) (int, error) {
	client := c.Clients[state.Active]
	if _, err := session.UpdateChain(state.whileActive(func(s State) State { return s.learned(client.Learned()) })); err != nil {
		return 0, err
	}
	if failure.Class == provider.ContextOverflow {
		if shrank, err := session.Shrink(ctx, client.Effective()); shrank || err != nil {
			return attempt, err
		}
	}
	wait, retry := retryAfter(failure, attempt, client.MaxAttempts, state.hasNext(), c.Jitter())
	now := time.Now()
	next, err := session.UpdateChain(state.whileActive(func(s State) State {
		s = s.failed(failure, now)
		if !retry && s.hasNext() {
			return s.fallBack(failure, now)
		}
		s.Exhausted = s.Exhausted || !retry
		return s
	}))
	switch {
	case err != nil:
		return 0, err
	case next.Active != state.Active:
		return 1, nil
	case retry:
		if wait >= noticeableWait {
			if err := session.AnnounceRetry(Retry{
				Provider: client.Name, Cause: failure.Error(), Attempt: attempt + 1, MaxAttempts: client.MaxAttempts, Wait: wait,
			}); err != nil {
				return 0, err
			}
		}
		select {
		case <-time.After(wait):
			return attempt + 1, nil
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
	return 0, conversation.Stop(conversation.ProviderError, "%s", next.Report().DescribeExhausted())
}
