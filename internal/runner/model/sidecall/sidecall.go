// Package sidecall makes the model calls that are outside the conversation: summaries and memory flushes. Only their cost
// and their failures reach the journal, and they never change the active provider or the breaker.
package sidecall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"parley.dev/parley/internal/runner/compaction"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
)

// maxHalvings is how often a request that overflows is sent again at half its size.
const maxHalvings = 6

// Caller has the providers of one binding.
type Caller struct {
	Journal *journal.Journal
	// Auxiliary is nil if there is none.
	Auxiliary *provider.Client
	Chain     *chain.Chain
}

// Job is one thing to ask.
type Job struct {
	// Name is what a warning calls the job, and Reason is that of its Kubernetes Event.
	Name, Reason string
	// Turn is empty between turns. Thread is empty unless the job is for a child.
	Turn, Thread string
	// Request returns a request of at most about that many bytes.
	Request func(room int) provider.Request
	// Check says what is wrong with a reply.
	Check func(*provider.Reply) error
	// Timeout bounds the auxiliary provider and then the main ones, or with Shared both together. Zero
	// leaves it to each provider's staleTimeout.
	Timeout time.Duration
	Shared  bool
}

// Ask tries the auxiliary provider, and then the chain from its active provider on, once each.
func (c *Caller) Ask(ctx context.Context, job *Job) (chain.Answer, error) {
	timeout, started := job.Timeout, time.Now()
	if c.Auxiliary != nil {
		if job.Shared {
			timeout /= 2
		}
		answer, err := c.try(ctx, job, timeout, c.Auxiliary)
		if err == nil || ctx.Err() != nil {
			return answer, cmp.Or(context.Cause(ctx), err)
		}
		c.Warn(job, fmt.Sprintf("Auxiliary %s failed: %v. The main provider is asked instead.", job.Name, err))
		if job.Shared {
			timeout = max(job.Timeout-time.Since(started), time.Millisecond).Round(time.Millisecond)
		}
	}
	var state chain.State
	c.Journal.View(func(s *journal.State) { state = s.Chain })
	if state.Open() {
		return chain.Answer{}, errors.New("the breaker is open")
	}
	answer, err := c.try(ctx, job, timeout, c.Chain.Clients[state.Active:]...)
	return answer, cmp.Or(context.Cause(ctx), err)
}

// Warn reports a job's failure in the session's log and an Event.
func (c *Caller) Warn(job *Job, message string) {
	_ = c.Journal.Append(journal.For(job.Turn, &journal.Alert{Reason: job.Reason, Message: message})...) // the next step meets the same fault
}

func (c *Caller) record(job *Job, body journal.Body) error {
	return c.Journal.Append(journal.ForThread(job.Turn, job.Thread, body)...)
}

func (c *Caller) try(ctx context.Context, job *Job, timeout time.Duration, clients ...*provider.Client) (answer chain.Answer, err error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
		defer cancel()
	}
	for _, client := range clients {
		answer.Provider = client.Name
		if answer.Reply, err = c.call(ctx, job, client); err == nil {
			return answer, nil
		}
		err = fmt.Errorf("provider %q: %w", client.Name, err)
		if ctx.Err() != nil {
			break
		}
	}
	return answer, err
}

func (c *Caller) call(ctx context.Context, job *Job, client *provider.Client) (reply provider.Reply, err error) {
	client = client.Twin()
	defer client.Close()
	if job.Timeout > 0 {
		client.StaleTimeout = 2 * job.Timeout
	}
	// The text may be denser than the estimate, and the reply needs room too.
	room := compaction.Model{Window: client.Effective().ContextWindow, MaxOutput: int(client.MaxOutputTokens)}.Room() * 3 / 4
	for halvings := 0; ; halvings++ {
		request := job.Request(room)
		request.BeforeSend = func(intent provider.Intent) error { return c.record(job, &journal.ModelCallStarted{Intent: intent}) }
		reply, err = c.Chain.Send(ctx, client, request, warner{caller: c, job: job})
		if reply.Attempt == nil {
			return reply, err
		}
		if err := c.record(job, &journal.Spent{
			Provider: client.Name, Usage: reply.Usage, Attempt: reply.Attempt, Purpose: job.Name,
		}); err != nil {
			return reply, err
		}
		if err == nil {
			return reply, job.Check(&reply)
		}
		if failure, ok := errors.AsType[*provider.Error](err); !ok || failure.Class != provider.ContextOverflow || halvings == maxHalvings {
			return reply, err
		}
		room = min(room, compaction.Size(request.Messages)) / 2
	}
}

// warner passes on a call's warnings about its provider, and discards the streamed text.
type warner struct {
	provider.Unheard
	caller *Caller
	job    *Job
}

func (w warner) Warn(message string) {
	alert := &journal.Alert{Reason: "ProviderAdapted", Message: fmt.Sprintf("In a call for a %s: %s", w.job.Name, message)}
	_ = w.caller.Journal.Append(journal.For(w.job.Turn, alert)...) // the failure comes back when the usage is recorded
}
