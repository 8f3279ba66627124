// Package openai serves Agents as models, through OpenAI's Responses and Chat Completions APIs.
//
// A request is one turn of a session. The package keeps nothing between requests: an id names its session
// and turn, and a chat finds its session by a label.
package openai

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/internal/gateway/exchange"
)

// Routes returns the OpenAI-compatible routes.
func Routes() []exchange.Route {
	bodies := newBodyReader()
	return []exchange.Route{
		{Pattern: "GET /v1/models", Serve: listModels},
		{Pattern: "GET /v1/models/{id}", Serve: getModel},
		{Pattern: "POST /v1/responses", MaxBody: maxBodyWithFiles, Serve: bodies.createResponse},
		{Pattern: "GET /v1/responses/{id}", Serve: getResponse},
		{Pattern: "POST /v1/responses/{id}/cancel", Serve: cancelResponse},
		{Pattern: "POST /v1/conversations", Serve: createConversation},
		{Pattern: "GET /v1/conversations/{id}", Serve: getConversation},
		{Pattern: "DELETE /v1/conversations/{id}", Serve: deleteConversation},
		{Pattern: "POST /v1/chat/completions", MaxBody: maxBodyWithFiles, Serve: bodies.completeChat},
	}
}

func refusal(status int, code, param, format string, args ...any) *exchange.Error {
	return &exchange.Error{Status: status, Code: code, Param: param, Message: fmt.Sprintf(format, args...)}
}

// forbidRetries is for an answer that may follow a write. The SDKs repeat a request after most errors.
func forbidRetries(w http.ResponseWriter) { w.Header().Set("X-Should-Retry", "false") }

// isName reports whether an Agent or a session could have this name.
func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// digest fits in a name or a label. No two lists of parts give the hash the same input.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// cleanupContext returns a context for a write that must be made even if the caller has hung up.
func cleanupContext(ctx context.Context) (context.Context, func()) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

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
