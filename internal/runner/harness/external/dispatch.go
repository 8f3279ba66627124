package external

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/dialect"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

// maxConcurrent is fewer calls than any CLI starts at once.
const maxConcurrent = 8

// linger is how long a run waits for a decision, or for the caller's results. After that it is ended, so that the session can sleep.
var linger = 20 * time.Second

// errWindDown means that the CLI is to be given an answer that ends its run.
var errWindDown = errors.New("the run is winding down")

// step answers a request that continues a conversation, from the held reply if there is one.
func (c *modelCall) step(ctx context.Context) ([]byte, error) {
	t, unlock := c.threads.lock(c.origin.Subagent)
	defer unlock()
	if c.parking.Load() {
		return nil, errWindDown
	}
	if len(t.held.Calls) == 0 {
		// Results that bring other tools may come just after admit has looked.
		if c.toolsChanged() {
			return nil, errRestart
		}
		answer, err := c.askForStep(ctx)
		if err != nil {
			return nil, err
		}
		if !c.gated && len(answer.Message.Calls) <= 1 && !c.Steered() && !c.PauseAsked() && c.Gate().Mode() == c.mode {
			return c.unchanged(answer), nil
		}
		t.held, t.begun, t.summaries = c.dialect.Read(answer), false, c.summaries.Load()
		for i := range t.held.Calls {
			call := &t.held.Calls[i]
			call.Name, call.Subagent = cmp.Or(c.classify(call).Tool, call.Native), !c.visible()
		}
		if err := c.record.hold(c, &t.held); err != nil {
			return nil, err
		}
	}
	// A CLI takes the size of its context from the last part's usage, which is too high once it has compacted.
	if t.summaries != c.summaries.Load() {
		t.held.Usage = conversation.Usage{}
	}
	part := t.nextPart(c.visible())
	var err error
	if part.Calls, err = c.release(ctx, part.Calls); err != nil {
		return nil, err
	}
	t.handOver(&part, c.visible())
	return c.dialect.Stream(c.request.Body, &part), nil
}

// release returns the first calls that the CLI may have now: placeholders for those that are refused, and then one that
// starts, or several that start at once.
func (c *modelCall) release(ctx context.Context, held []conversation.ToolCall) (released []conversation.ToolCall, err error) {
	offered, started := c.dialect.Offered(c.request.Body), 0
	for _, call := range held {
		sameID := func(other conversation.ToolCall) bool { return other.WireID == call.WireID }
		action := c.classify(&call)
		concurrent := action.Concurrent && !c.kit.Tools.ByCaller(action.Tool)
		if started > 0 && (!concurrent || started == maxConcurrent || c.gated && c.judge(&call, offered).Rule != tool.Allowed) ||
			slices.ContainsFunc(released, sameID) {
			break
		}
		result, err := c.admit(ctx, &call, offered, len(released) == 0)
		switch {
		case errors.Is(err, harness.ErrParked):
			return released, nil
		case err != nil:
			return nil, err
		case result != nil:
			released = append(released, c.placeholder(&call, result))
			continue
		}
		released, started = append(released, call), started+1
		if !concurrent {
			break
		}
	}
	return released, nil
}

// placeholder stands for a call that the CLI is not to run, and has its result.
func (r *run) placeholder(call *conversation.ToolCall, result *tool.Result) conversation.ToolCall {
	inert := cmp.Or(r.Driver.Traits().PlaceholderTool, dialect.PlaceholderTool)
	if result.IsError {
		return dialect.Placeholder(inert, call, result.Output)
	}
	return dialect.Answered(inert, call, result.Output)
}

// admit returns the result of a call that the CLI is not to run, or nil for one that has started. Unless it may wait for a decision,
// it returns harness.ErrParked for a call that needs one.
func (c *modelCall) admit(ctx context.Context, call *conversation.ToolCall, offered []string, wait bool) (*tool.Result, error) {
	for {
		// The CLI's permissions are fixed when it starts, so no call reaches one that has the wrong ones.
		if c.Gate().Mode() != c.mode {
			return nil, errRestart
		}
		if !c.gated {
			return c.record.admitUngated(c, call), nil
		}
		changed := c.journalChanged()
		// The call stays in the journal for the next run. A CLI lists its tools only as it starts.
		if c.PauseAsked() || c.toolsChanged() {
			if !wait {
				return nil, harness.ErrParked
			}
			c.parking.Store(true)
			return nil, errWindDown
		}
		result, err := c.Start(*call, c.judge(call, offered))
		if err == nil && result == nil {
			c.record.started(c, call)
		}
		if !wait || !errors.Is(err, harness.ErrParked) {
			return result, err
		}
		if err := c.awaitDecision(ctx, changed); err != nil {
			return nil, err
		}
	}
}

// toolsChanged reports whether the caller has replaced the functions that the CLI was started with.
func (r *run) toolsChanged() bool { return !reflect.DeepEqual(r.functions, r.Turn.Caller().Functions) }

func (r *run) journalChanged() <-chan struct{} {
	page, _ := r.Journal.Read(math.MaxInt64) // nothing is read from the disk
	return page.Grew
}

// awaitDecision returns nil when the journal has changed. It starts the wind-down if the turn's request has waited too long.
func (r *run) awaitDecision(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
		if !r.parking.Load() {
			return nil
		}
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.Pausing:
	case <-time.After(r.lingerLeft()):
	}
	r.parking.Store(true)
	return errWindDown
}

func (r *run) lingerLeft() (left time.Duration) {
	r.Journal.View(func(state *journal.State) { left = linger - time.Since(state.Turn(r.Name).AskedAt) })
	return left
}

// lastAnswer ends a conversation without the model. A CLI that ends its own run has saved all of it.
func (c *modelCall) lastAnswer() []byte {
	text := dialect.Interrupted
	if c.parking.Load() {
		text = dialect.Suspended
	}
	if c.visible() {
		c.woundDown.Store(true)
	}
	return c.dialect.Stream(c.request.Body, &dialect.Reply{Message: conversation.Message{Text: text}})
}
