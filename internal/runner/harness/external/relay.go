package external

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/dialect"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
	"parley.dev/parley/internal/sse"
)

// keepAlive is how often a CLI that waits for a stream is shown that its connection lives.
const keepAlive = 10 * time.Second

var errOverflow = errors.New("prompt is too long: your input exceeds the context window of this model")

// chainPool keeps a chain for each call that runs beside another, with its connections and what it has learnt.
type chainPool struct {
	mu   sync.Mutex
	idle []*chain.Chain
}

func (p *chainPool) get(original *chain.Chain) *chain.Chain {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return original.Twin()
	}
	pooled := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return pooled
}

func (p *chainPool) put(pooled *chain.Chain) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, pooled)
}

func (p *chainPool) close() {
	for _, pooled := range p.idle {
		pooled.Close()
	}
}

// modelCall is one request of the CLI's, as the session of the chain.
type modelCall struct {
	*run
	request *provider.Relayed
	origin  driver.Origin
	// held and streamed are the recorder's.
	held     []journal.Body
	streamed bool
}

func (c *modelCall) Request(context.Context, *link.Provider) (provider.Request, error) {
	// This is also reached when a failed call is tried again.
	if c.steps() && c.Steered() {
		return provider.Request{}, errWindDown
	}
	return provider.Request{Relayed: c.withMemory(c.request), BeforeSend: c.Announce}, c.Affordable()
}

// Shrink leaves that to the CLI, whose context it is.
func (c *modelCall) Shrink(context.Context, *link.Provider) (bool, error) {
	return false, errOverflow
}

func (c *modelCall) Discard(failed chain.Answer) error { return c.record.spend(c, failed, true) }

// steps is true for a request that continues a conversation. A CLI streams each of those.
func (c *modelCall) steps() bool {
	return !c.origin.Auxiliary && provider.Present(c.request.Body["stream"])
}

// visible is true for a step of the main conversation.
func (c *modelCall) visible() bool { return c.origin == driver.Origin{} }

func (c *modelCall) Text(delta string) {
	if c.visible() {
		c.record.stream(c, &journal.TextDelta{Text: delta})
	}
}

func (c *modelCall) Reasoning(delta string) {
	if c.visible() {
		c.record.stream(c, &journal.ReasoningDelta{Text: delta})
	}
}

func (c *modelCall) Warn(message string) {
	_, _ = c.WarnOnce([]string{message}) // the failure comes back when the usage is recorded
}

// relay gives the CLI a reply only when it is whole, so that a stream which dies is never seen.
func (r *run) relay(w http.ResponseWriter, request *http.Request) {
	call := &modelCall{run: r, request: &provider.Relayed{Header: request.Header}}
	if err := decode(request.Body, &call.request.Body); err != nil {
		status := http.StatusBadRequest
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			status = http.StatusRequestEntityTooLarge
		}
		refuse(w, status, "invalid_request_error", "",
			fmt.Sprintf("the body must be a JSON object of at most %d MiB: %v", maxRequestBytes>>20, err))
		return
	}
	streams := provider.Present(call.request.Body["stream"])
	if r.gated && !streams {
		refuse(w, http.StatusBadRequest, "invalid_request_error", "", "the request must ask for a stream, because its calls pass the gate")
		return
	}
	r.asked.Store(true)
	setSummary(call.request.Body, r.Options.ReasoningSummary)
	call.origin = r.Driver.Origin(request.Header, provider.Present(call.request.Body["tools"]) || len(r.tools) == 0)
	var raw []byte
	answered := make(chan error, 1)
	go func() {
		var err error
		raw, err = call.answer(request.Context())
		answered <- err
	}()
	out := sse.NewStream(w)
	defer out.Close()
	err := wait(out, answered, streams)
	r.endpoint.overflowed.Store(errors.Is(err, errOverflow))
	switch {
	case errors.Is(err, errOverflow):
		r.reportOverflow(w, out)
	case err != nil && request.Context().Err() == nil:
		r.stop(err)
	case err != nil:
	case bytes.HasPrefix(raw, []byte("{")):
		out.Close()
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(raw) // the CLI has gone
	default:
		_ = out.Forward(raw) // the CLI has gone
	}
}

// setSummary is needed because Codex keeps the setting that its session began with.
func setSummary(body provider.Members, summary string) {
	if summary == "" {
		return
	}
	reasoning := body.Object("reasoning")
	provider.Set(reasoning, "summary", summary)
	if summary == "none" {
		delete(reasoning, "summary")
	}
	provider.Set(body, "reasoning", reasoning)
}

func decode(body io.Reader, into *provider.Members) error {
	data, err := io.ReadAll(body)
	switch {
	case err != nil:
		return err
	case frame.TooDeep(data):
		return errors.New("it nests too deeply")
	case !provider.Present(data):
		return errors.New("it is empty")
	}
	return json.Unmarshal(data, into)
}

// wait returns the outcome of the model call. Meanwhile it sends heartbeats, if the CLI asked for a stream.
func wait(out *sse.Stream, answered <-chan error, stream bool) error {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for {
		select {
		case err := <-answered:
			return err
		case <-ticker.C:
		}
		if stream {
			out.Heartbeat()
		}
	}
}

// reportOverflow uses each provider's own form of the error, because a CLI compacts only on one that it recognizes.
func (r *run) reportOverflow(w http.ResponseWriter, out *sse.Stream) {
	const kind, code = "invalid_request_error", "context_length_exceeded"
	body := errorBody(kind, code, errOverflow.Error())
	switch {
	case r.Chain.Clients[0].API == link.Responses:
		out.End(sse.Event{Name: "response.failed", Data: fmt.Appendf(nil, `{"type":"response.failed","response":%s}`, body)})
	case out.Begun():
		out.End(sse.Event{Name: "error", Data: body})
	default:
		refuse(w, http.StatusBadRequest, kind, code, errOverflow.Error())
	}
}

// needsStep reports whether the turn has something to do that it can do only between two runs of the CLI:
// to tell the model that it repeats itself, or to reduce a view that has outgrown its bound.
func (r *run) needsStep() (needed bool) {
	r.Journal.View(func(state *journal.State) {
		thread := &state.Turn(r.Name).Thread
		needed = harness.Repeating(thread) || len(thread.Pending) == 0 && oversized(state.History.View)
	})
	return needed
}

// answer returns the body for the CLI. In a gated run that is never the provider's own, so the CLI cannot find a call in it
// that Parley has not.
func (c *modelCall) answer(ctx context.Context) ([]byte, error) {
	if err := c.record.takeResults(ctx, c); err != nil {
		return nil, err
	}
	c.dialect.Restore(c.request.Body)
	if c.steps() {
		body, err := c.step(ctx)
		// A CLI that is killed may not have saved the steer, and its session would have to be given up.
		if stop, ends := errors.AsType[*conversation.StopError](err); ends && ctx.Err() == nil && c.visible() && c.record.steerInDoubt() {
			c.failure.Store(stop)
			c.parking.Store(true)
			err = errWindDown
		}
		if errors.Is(err, errWindDown) {
			return c.lastAnswer(), nil
		}
		return body, err
	}
	c.summaries.Add(1)
	answer, err := c.ask(ctx)
	switch {
	case err != nil:
		return nil, err
	case !c.gated:
		return c.unchanged(answer), nil
	}
	reply := c.dialect.Read(answer)
	reply.Calls = nil
	return c.dialect.Stream(c.request.Body, &reply), nil
}

// askForStep is ask for a request that continues a conversation. It counts those of the main one for Options.MaxSteps.
func (c *modelCall) askForStep(ctx context.Context) (*provider.Reply, error) {
	if notice := c.Driver.Traits().StepNotice; notice != "" && c.stepsTaken.Load()+1 < c.Options.MaxSteps {
		dialect.DropNotice(c.request.Body, notice)
	}
	reply, err := c.ask(ctx)
	if err == nil && c.visible() {
		c.stepsTaken.Add(1)
	}
	return reply, err
}

// ask is where a run can be paused: the CLI has the results of its calls, and waits.
func (c *modelCall) ask(ctx context.Context) (*provider.Reply, error) {
	if c.PauseAsked() {
		return nil, harness.ErrPaused
	}
	if c.visible() && !c.Steered() && c.needsStep() {
		return nil, errRestart
	}
	ctx, cancel := c.UntilPaused(ctx, harness.PauseGrace)
	defer cancel()
	pooled := c.chains.get(c.Chain)
	defer c.chains.put(pooled)
	answer, err := pooled.Call(ctx, c)
	if answer.Provider != "" {
		// A turn that ends keeps its partial text.
		_, ends := errors.AsType[*conversation.StopError](err)
		if err := c.record.spend(c, answer, err != nil && !ends); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	if calls := int64(len(answer.Message.Calls)); calls > 0 {
		// A gated run keeps the reply for the next one.
		if !c.gated && c.Gate().Mode() != c.mode {
			return nil, errRestart
		}
		err = c.Limits().Called(c.calls.Add(calls) - 1)
	}
	c.record.expect(c, &answer.Reply)
	return &answer.Reply, err
}

// unchanged returns a reply as the provider wrote it.
func (c *modelCall) unchanged(reply *provider.Reply) []byte {
	if c.Chain.Clients[0].API == link.ChatCompletions && !bytes.HasPrefix(reply.Raw, []byte("{")) {
		return withFinishReason(reply)
	}
	return reply.Raw
}

// withFinishReason ends a stream as OpenAI does. Other servers give a reason of their own or none, and
// OpenCode then asks again for ever.
func withFinishReason(reply *provider.Reply) []byte {
	const done = "data: [DONE]\n\n"
	reason := "stop"
	if reply.Cut {
		reason = "length"
	} else if len(reply.Message.Calls) > 0 {
		reason = "tool_calls"
	}
	return fmt.Appendf(bytes.TrimSuffix(reply.Raw, []byte(done)),
		`data: {"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`+"\n\n"+done, reason)
}
