// Package openai serves Agents as models, through OpenAI's Responses and Chat Completions APIs.
//
// A request is one turn of a session. The package keeps nothing between requests: an id names its session
// and turn, and a chat finds its session by a label. What is stored with a private session is keyed with a secret
// that the live API gives only to its caller.
package openai

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// Routes returns the OpenAI-compatible routes. With shared, the sessions that they make have no owner.
func Routes(shared bool) []exchange.Route {
	bodies := newBodyReader()
	asCaller := func(
		serve func(http.ResponseWriter, *http.Request, *caller) error,
	) func(http.ResponseWriter, *http.Request, *client.Client) error {
		return func(w http.ResponseWriter, r *http.Request, c *client.Client) error {
			return serve(w, r, &caller{client: c, shared: shared})
		}
	}
	return []exchange.Route{
		{Pattern: "GET /v1/models", Serve: listModels},
		{Pattern: "GET /v1/models/{id}", Serve: getModel},
		{Pattern: "POST /v1/responses", MaxBody: maxBodyWithFiles, Serve: asCaller(bodies.createResponse)},
		{Pattern: "GET /v1/responses/{id}", Serve: getResponse},
		{Pattern: "POST /v1/responses/{id}/cancel", Serve: cancelResponse},
		{Pattern: "POST /v1/conversations", Serve: asCaller(createConversation)},
		{Pattern: "GET /v1/conversations/{id}", Serve: asCaller(getConversation)},
		{Pattern: "DELETE /v1/conversations/{id}", Serve: deleteConversation},
		{Pattern: "POST /v1/chat/completions", MaxBody: maxBodyWithFiles, Serve: asCaller(bodies.completeChat)},
	}
}

func refusal(status int, code, param, format string, args ...any) *exchange.Error {
	return &exchange.Error{Status: status, Code: code, Param: param, Message: fmt.Sprintf(format, args...)}
}

// forbidRetries is for an answer that may follow a write. The SDKs repeat a request after most errors.
func forbidRetries(w http.ResponseWriter) { w.Header().Set("X-Should-Retry", "false") }

// isName reports whether an Agent or a session could have this name.
func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// withGracePeriod returns a context that ends some time after the caller has hung up.
func withGracePeriod(ctx context.Context, grace time.Duration) (context.Context, func()) {
	longer, end := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			end()
		case <-longer.Done():
		}
	})
	return longer, func() { stop(); end() }
}
