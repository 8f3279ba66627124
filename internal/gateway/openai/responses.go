package openai

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// responseRequest is the body of POST /v1/responses.
type responseRequest struct {
	turnRequest
	conversation string
	stream       bool
	echo         response
}

func readResponseRequest(body *object, header http.Header, c *caller) (*responseRequest, error) {
	req := &responseRequest{turnRequest: turnRequest{caller: c, origin: originResponses, param: "input"}}
	hasStore := body.has("store")
	req.echo = response{
		Store: !hasStore || take[bool](body, "store"), Background: take[bool](body, "background"), Text: body.members["text"],
		Instructions:       take[*string](body, "instructions"),
		PreviousResponseID: take[*string](body, "previous_response_id"), Metadata: readMetadata(body),
		toolsEcho: echoTools(body.members),
	}
	req.agent, req.stream = take[string](body, "model"), take[bool](body, "stream")
	req.readEndUser(body, header)
	req.unstored, req.asksToStore = !req.echo.Store, hasStore && req.echo.Store
	req.tools = readTools(body)
	req.readInput(body)
	req.readConversation(body)

	text := body.child("text")
	format := text.child("format")
	req.schema = readFormat(format, func() *object { return format })
	req.settings.finish(text, verbosityRules)
	body.child("stream_options").finish(streamRules)
	req.settings.readSampling(body)
	req.settings.readLimit(body, "max_output_tokens")
	req.settings.finish(body, commonRules, responseRules)
	req.echo.Temperature, req.echo.TopP = req.settings.Temperature, req.settings.TopP
	req.echo.MaxOutputTokens = req.settings.MaxOutputTokens
	return req, *body.firstErr
}

func (req *responseRequest) readInput(body *object) {
	if body.isText("input") {
		req.messages = []message{{role: roleUser, text: take[string](body, "input")}}
	} else {
		req.messages = readMessages(body, "input")
	}
	requireQuestion(body, "input", req.messages)
	req.tools.Instructions = instructionsIn(req.messages)
	if instructions := req.echo.Instructions; instructions != nil && *instructions != "" {
		// A request that names an earlier response repeats its instructions, and not the system's messages.
		req.tools.Instructions = strings.TrimSpace(*instructions)
		req.messages = append([]message{{role: roleSystem, text: *instructions, perRequest: true}}, req.messages...)
	}
}

func (req *responseRequest) readConversation(body *object) {
	if body.isText("conversation") {
		req.conversation = take[string](body, "conversation")
	} else if body.has("conversation") {
		named := body.child("conversation")
		named.require("id")
		req.conversation = take[string](named, "id")
		named.finish()
	}
	if previous := req.echo.PreviousResponseID; previous != nil && *previous == "" {
		req.echo.PreviousResponseID = nil
	}
	continues := req.conversation != "" || req.echo.PreviousResponseID != nil
	req.replays = !continues
	switch {
	case req.conversation != "" && req.echo.PreviousResponseID != nil:
		body.refuse("invalid_value", "conversation", "cannot be given with previous_response_id")
	case !req.echo.Store && (continues || req.echo.Background):
		body.refuse("unsupported_value", "store",
			"cannot be false for a response that continues a session or runs in the background: a session keeps all of its turns")
	case !continues && req.agent == "":
		body.require("model")
	}
}

func (req *responseRequest) start(ctx context.Context) (_ *run, err error) {
	if !req.replays {
		if req.messages, err = req.resolve(ctx, req.messages); err != nil {
			return nil, err
		}
	}
	switch {
	case req.echo.PreviousResponseID != nil:
		previous, session, err := findResponse(ctx, req.client, "previous_response_id", *req.echo.PreviousResponseID)
		if err != nil {
			return nil, err
		}
		if sent, err := req.continueTurn(ctx, req.messages, session.Name); !errors.Is(err, errNoSession) {
			return sent, err
		}
		return req.resume(ctx, session, previous.turn.Name(), req.messages)
	case req.conversation != "":
		session, err := findConversation(ctx, req.client, "conversation", req.conversation)
		if err != nil {
			return nil, err
		}
		if awaitsFirstResponse(session) && req.agent == "" {
			return nil, refusal(http.StatusBadRequest, "missing_required_parameter", "model", "model is required in a conversation's first response")
		}
		if sent, err := req.continueTurn(ctx, req.messages, session.Name); !errors.Is(err, errNoSession) {
			return sent, err
		}
		return req.resume(ctx, session, "", req.messages)
	case req.unstored && req.keyed():
		return nil, refusal(http.StatusBadRequest, "unsupported_value", "store",
			"store cannot be false with an Idempotency-Key: it is the session that remembers the key")
	}
	return req.replay(ctx)
}

func (b *bodyReader) createResponse(w http.ResponseWriter, r *http.Request, c *caller) error {
	body, release, err := b.read(w, r, "input")
	if err != nil {
		return err
	}
	defer release()
	req, err := readResponseRequest(body, r.Header, c)
	if err != nil {
		return err
	}
	if err := req.prepare(w, r); err != nil {
		return err
	}
	ctx := r.Context()
	req.releaseBody = release
	sent, err := req.start(ctx)
	release()
	if err != nil {
		return err
	}
	if req.unstored {
		defer sent.discardIfDone(ctx)
	}
	req.writeHeaders(ctx, w, sent)
	req.echo.Notice = req.notice()
	if req.echo.Background {
		sent.detach(ctx)
	}
	answer := &responder{sent, req.echo}
	switch {
	case req.stream && req.echo.Background:
		return answer.stream(ctx, w, sent.follow, -1)
	case req.stream:
		return answer.stream(ctx, w, func(ctx context.Context, visit func(*live.Event) error) error {
			// The caller may send its next request as soon as it has the stream's last event.
			defer func() { req.labelSession(ctx, sent, sent.sent) }()
			return sent.followOrCancel(ctx, visit)
		}, -1)
	case req.echo.Background:
		err = sent.catchUp(ctx)
	default:
		if err = sent.await(ctx, nil); err != nil {
			req.labelSession(ctx, sent, nil)
		} else {
			req.labelSession(ctx, sent, sent.text)
		}
	}
	if err != nil {
		return err
	}
	req.settings.ignore(w, sent.ignored...)
	return answer.reply(w)
}

func (r *responder) reply(w http.ResponseWriter) error {
	return exchange.Reply(w, http.StatusOK, r.response(r.text))
}

func getResponse(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	streamed, after, err := readResponseQuery(w, r)
	if err != nil {
		return err
	}
	answer, _, err := findResponse(r.Context(), c, "", r.PathValue("id"))
	if err != nil {
		return err
	}
	if streamed {
		return answer.stream(r.Context(), w, answer.follow, after)
	}
	if err := answer.catchUp(r.Context()); err != nil {
		return err
	}
	return answer.reply(w)
}

func readResponseQuery(w http.ResponseWriter, r *http.Request) (streamed bool, after int, err error) {
	// The Go SDK asks for a stream in the body, even of a GET.
	body, err := exchange.Decode[struct{ Stream bool }](w, r)
	if err != nil {
		return false, 0, err
	}
	streamed, after = body.Stream, -1
	for name, values := range r.URL.Query() {
		switch name {
		case "stream":
			streamed, err = strconv.ParseBool(values[0])
		case "starting_after":
			after, err = strconv.Atoi(values[0])
		case "include_obfuscation":
		default:
			return false, 0, refusal(http.StatusBadRequest, "unsupported_parameter", name, "this route takes only stream and starting_after")
		}
		if err != nil {
			return false, 0, refusal(http.StatusBadRequest, "invalid_value", name, "%s cannot be %.40q", name, values[0])
		}
	}
	return streamed, after, nil
}

func cancelResponse(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	answer, _, err := findResponse(r.Context(), c, "", r.PathValue("id"))
	if err != nil {
		return err
	}
	// Cancel does not find a turn that ended long ago, which the log does.
	if err := answer.turn.Cancel(r.Context()); err != nil && !errors.Is(err, client.ErrNotFound) {
		return err
	}
	if err := answer.catchUp(r.Context()); err != nil {
		return err
	}
	return answer.reply(w)
}
