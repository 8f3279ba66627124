package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/secrets"
)

// maxMessageBytes lets the errors of the longest chain fit in one turn's message.
const maxMessageBytes = 400

// negotiation is one attempt: a request, sent again for as long as the server's refusal names something
// that can change. The client keeps the changes only if they helped.
type negotiation struct {
	client   *Client
	request  Request
	observer Observer
	login    *login
	attempt  *conversation.Attempt

	// before holds the options that the negotiation began with.
	options, before Options
	refusedThrough  int64
	warnings        []string
	// settings are the turn's, without those that the server has refused.
	settings conversation.ModelSettings
	// modelOutputTokens is the default bound without what was taken off to make room for this input.
	modelOutputTokens int64
	// offeredNone is true if the refusal that asked for the Responses API also offered to go without reasoning.
	offeredNone bool
	announced   bool
	// last is the latest exchange.
	last *exchange
	fileSearch
}

func (c *Client) negotiation(request Request, observer Observer) *negotiation {
	n := &negotiation{client: c, request: request, observer: observer}
	n.request.marker = rand.Text()
	files := filesOf(&request)
	c.knowledge.update(func(k *knowledge) { n.before, n.fileSearch = k.options, k.searchAmong(files) })
	n.restart()
	return n
}

// restart gives up the changes to the settings and to the history.
func (n *negotiation) restart() {
	n.options, n.modelOutputTokens, n.refusedThrough, n.warnings = n.before, n.before.DefaultOutputTokens, n.client.refusedThrough, nil
	n.settings = n.request.Settings
}

func (n *negotiation) run(ctx context.Context) (reply Reply, err error) {
	if n.login, err = readLogin(&n.client.Provider, n.client.keys); err != nil {
		return Reply{}, Errorf(Auth, "%v", err)
	}
	for {
		n.last = &exchange{negotiation: n, wire: n.client.wires[n.options.API]}
		reply, err = n.last.run(ctx)
		switch {
		case err == nil:
			return reply, nil
		case n.last.withheld != nil:
			return reply, n.last.withheld
		case ctx.Err() != nil:
			return reply, context.Cause(ctx)
		}
		failure := n.explain(err)
		if failure.Class == Stale || failure.Class == Network {
			// HTTP/2 keeps a connection when a call on it is aborted, and the connection may be what died.
			n.client.Close()
		}
		if reply.Usage.ModelCalls > 0 || !n.adapt(failure) && !n.adaptFiles(failure) {
			message := clip.Ellipsis(failure.Message, maxMessageBytes)
			return reply, &Error{Class: failure.Class, Status: failure.Status, Message: message, RetryAfter: failure.RetryAfter}
		}
	}
}

// explain returns a failure whose class owes nothing to the request's text, and whose message holds no key.
func (n *negotiation) explain(err error) *Error {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = Errorf(BadRequest, "%v", err)
	}
	if failure.wording != nil {
		failure.wording.ignoreQuotesOf(n.last.texts())
		failure.classify()
	}
	// Redaction comes before any cut, which could leave a part of a key too short to recognise.
	failure.Message = oneLine(secrets.Redact(failure.Message, n.login.Secrets))
	return failure
}

// keepChanges gives the client what was changed, once the server has answered the changed request.
func (n *negotiation) keepChanges() {
	n.client.refusedThrough, n.options.DefaultOutputTokens = n.refusedThrough, n.modelOutputTokens
	if n.options != n.before {
		n.client.knowledge.update(func(k *knowledge) { k.options = n.options })
	}
	if n.options.API == link.Responses && n.before.API != link.Responses {
		n.warn("Provider %q wants the Responses API for this model, so it is called through that. Set its api to Responses.", n.client.Name)
	}
	n.keepVerdicts()
	for _, warning := range n.warnings {
		n.observer.Warn(warning)
	}
}

func (n *negotiation) warn(format string, args ...any) {
	n.warnings = append(n.warnings, clip.Ellipsis(fmt.Sprintf(format, args...), maxMessageBytes))
}

// adapt changes what a refusal blames, and reports whether the request is now different.
func (n *negotiation) adapt(refusal *Error) bool {
	switch {
	case n.moveToResponses(refusal), n.dropNamedSampling(refusal), n.adaptSchema(refusal), n.options.adapt(refusal, n.warn),
		n.dropLimit(refusal):
		return true
	case n.request.Relayed != nil:
		return n.adaptRelayed(refusal)
	case n.options.lowerDefaultOutput(refusal):
		if refusal.Class == BadRequest {
			n.modelOutputTokens = n.options.DefaultOutputTokens
		}
		return true
	case n.options.API == link.Responses && !n.options.TextResults && len(n.sentFiles()) > 0 && refusal.names("output"):
		n.options.TextResults = true
		return true
	}
	// A gateway may pass on the demand for Responses, and yet not serve that API, or not for this key.
	return n.adaptHistory(refusal) || n.dropSettings(refusal) ||
		n.options.API != n.before.API && refusal.isPermanent() && n.turnReasoningOff()
}

// moveToResponses is for OpenAI's newer models. On Chat Completions they take tools only with reasoning
// turned off, and some take no request at all.
func (n *negotiation) moveToResponses(refusal *Error) bool {
	if n.options.API != link.ChatCompletions || n.options.ReasoningOff || !refusal.wantsResponses() {
		return false
	}
	n.offeredNone = refusal.names("none")
	if n.request.Relayed != nil {
		// A CLI speaks one API.
		return n.turnReasoningOff()
	}
	n.options.API = link.Responses
	return true
}

func (n *negotiation) turnReasoningOff() bool {
	if !n.offeredNone {
		return false
	}
	n.options.API, n.options.ReasoningOff, n.options.ReasoningEffort = link.ChatCompletions, true, "none"
	n.warn("Provider %q takes tools on Chat Completions only with reasoning turned off, so the model does not reason.", n.client.Name)
	return true
}

func (n *negotiation) adaptSchema(refusal *Error) bool {
	schema := string(n.request.OutputSchema)
	if schema == "" || schema == n.options.RefusedSchema {
		return false
	}
	if !refusal.names("schema", "format", "structured output", "json mode", "response mime type") {
		return false
	}
	n.options.RefusedSchema = schema
	return true
}

// adaptHistory leaves out the opaque state of the messages so far.
func (n *negotiation) adaptHistory(refusal *Error) bool {
	history := n.request.Messages
	if !refusal.refusesOpaque() || !slices.ContainsFunc(history, func(m conversation.Message) bool { return n.replays(&m) }) {
		return false
	}
	for _, message := range history {
		n.refusedThrough = max(n.refusedThrough, message.Seq)
	}
	if refusal.refusesField() {
		n.refusedThrough = math.MaxInt64
	}
	return true
}

// replays reports whether the message has opaque state that this provider should get back.
func (n *negotiation) replays(m *conversation.Message) bool {
	return m.Seq > n.refusedThrough && m.HasOpaqueState() && m.Opaque.Origin == n.last.origin
}

// oneLine makes a server's text safe to print in a terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}
