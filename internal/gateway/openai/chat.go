package openai

import (
	"context"
	"fmt"
	"net/http"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/sse"
)

// chatRequest is the body of POST /v1/chat/completions.
type chatRequest struct {
	turnRequest
	stream, includeUsage bool
}

// completion is OpenAI's object, and a chunk of one.
type completion struct {
	ID      string     `json:"id"`
	Object  string     `json:"object"`
	Created int64      `json:"created"`
	Model   string     `json:"model"`
	Choices []choice   `json:"choices"`
	Usage   *chatUsage `json:"usage,omitempty"`
}

type choice struct {
	Index        int          `json:"index"`
	Message      *chatMessage `json:"message,omitempty"`
	Delta        *chatDelta   `json:"delta,omitempty"`
	Logprobs     *struct{}    `json:"logprobs"`
	FinishReason *string      `json:"finish_reason"`
}

type chatMessage struct {
	Role    string     `json:"role"`
	Content *string    `json:"content"`
	Refusal *struct{}  `json:"refusal"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	Notice  string     `json:"reasoning_content,omitempty"`
}

type chatDelta struct {
	Role    string     `json:"role,omitempty"`
	Content *string    `json:"content,omitempty"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	// Notice is in the member that front ends show beside an answer, and not as a part of it.
	Notice string `json:"reasoning_content,omitempty"`
}

type chatUsage struct {
	PromptTokens     int64 `json:"prompt_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
	TotalTokens      int64 `json:"total_tokens"`
	PromptDetails    struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func readChatRequest(body *object, header http.Header, c *caller) (*chatRequest, error) {
	req := &chatRequest{turnRequest: turnRequest{caller: c, origin: originChat, param: "messages", replays: true}}
	req.agent = take[string](body, "model")
	if req.agent == "" {
		body.require("model")
	}
	req.readEndUser(body, header)
	req.stream = take[bool](body, "stream")
	req.messages = readMessages(body, "messages")
	requireQuestion(body, "messages", req.messages)
	req.tools = readTools(body)
	req.tools.Instructions = instructionsIn(req.messages)

	format := body.child("response_format")
	req.schema = readFormat(format, func() *object { return format.child("json_schema") })
	options := body.child("stream_options")
	req.includeUsage = take[bool](options, "include_usage")
	options.finish(streamRules)
	req.settings.readSampling(body)
	req.settings.readChatSampling(body)
	req.settings.readLimit(body, "max_tokens")
	req.settings.readLimit(body, "max_completion_tokens")
	req.settings.finish(body, commonRules, chatRules, verbosityRules)
	return req, *body.firstErr
}

func (b *bodyReader) completeChat(w http.ResponseWriter, r *http.Request, c *caller) error {
	body, release, err := b.read(w, r, "messages")
	if err != nil {
		return err
	}
	defer release()
	req, err := readChatRequest(body, r.Header, c)
	if err != nil {
		return err
	}
	if err := req.prepare(w, r); err != nil {
		return err
	}
	ctx := r.Context()
	req.releaseBody = release
	sent, err := req.replay(ctx)
	release()
	if err != nil {
		return err
	}
	req.writeHeaders(ctx, w, sent)
	if req.stream {
		return req.streamAnswer(ctx, w, sent)
	}
	if err := sent.await(ctx, nil); err != nil {
		req.labelSession(ctx, sent, nil)
		return err
	}
	req.labelSession(ctx, sent, sent.text)
	req.settings.ignore(w, sent.ignored...)
	said := &chatMessage{Role: roleAssistant, Calls: sent.chatCalls(false), Notice: req.notice()}
	if len(sent.text) > 0 || said.Calls == nil {
		said.Content = new(string(sent.text))
	}
	out := sent.completion("chat.completion", choice{Message: said, FinishReason: new(sent.finishReason())})
	out.Usage = chatUsageOf(sent.usage())
	return exchange.Reply(w, http.StatusOK, out)
}

func (req *chatRequest) streamAnswer(ctx context.Context, w http.ResponseWriter, r *run) error {
	out := sse.NewStream(w)
	defer out.Close()
	send := func(delta chatDelta, finish *string) error {
		return sse.SendJSON(out, "", "", r.completion("chat.completion.chunk", choice{Delta: &delta, FinishReason: finish}))
	}
	err := r.await(ctx, func(event *live.Event) error {
		switch event.Type {
		case live.TurnAccepted, live.CallerAnswered:
			return send(chatDelta{Role: roleAssistant, Content: new(""), Notice: req.notice()}, nil)
		case live.ApprovalRequested:
			return send(chatDelta{
				Notice: fmt.Sprintf("A call to %s waits for approval: kubectl parley approve %s %s\n",
					event.Approval.Tool, r.session.Name(), event.Approval.ID),
			}, nil)
		}
		text, err := r.unsent()
		if text == "" {
			return err
		}
		return send(chatDelta{Content: &text}, nil)
	})
	// A front end keeps what it has of an answer that was stopped, and goes on from there.
	req.labelSession(ctx, r, r.sent)
	if !out.Begun() {
		return err
	}
	// The writes below fail only if the caller has gone.
	if err != nil {
		_ = sse.SendJSON(out, "", "", exchange.Classify(err).Failure())
		return nil
	}
	for _, call := range r.chatCalls(true) {
		_ = send(chatDelta{Calls: []chatCall{call}}, nil)
	}
	_ = send(chatDelta{}, new(r.finishReason()))
	if req.includeUsage {
		last := r.completion("chat.completion.chunk")
		last.Usage = chatUsageOf(r.usage())
		_ = sse.SendJSON(out, "", "", last)
	}
	out.End(sse.Event{Data: []byte("[DONE]")})
	return nil
}

func (r *run) finishReason() string {
	switch {
	case r.calls != nil:
		return "tool_calls"
	case r.reachedLimit():
		return "length"
	}
	return "stop"
}

func (r *run) completion(object string, choices ...choice) *completion {
	return &completion{
		ID: "chatcmpl-" + r.session.Name() + r.part() + "_" + r.turn.Name(), Object: object,
		Created: r.accepted.Unix(), Model: r.agent, Choices: append([]choice{}, choices...),
	}
}

func chatUsageOf(spent *live.Usage) *chatUsage {
	usage := &chatUsage{PromptTokens: spent.InputTokens, CompletionTokens: spent.OutputTokens, TotalTokens: spent.TotalTokens}
	usage.PromptDetails.CachedTokens = spent.CachedInputTokens
	return usage
}
