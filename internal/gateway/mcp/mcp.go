// Package mcp serves Agents as tools over the Model Context Protocol.
//
// A task is one turn of a session. The package keeps nothing between requests: each gets a server of its own, with the tools
// that its caller may use. No tool decides on an approval.
package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/sse"
	"parley.dev/parley/internal/version"
)

// Path is where the gateway serves the protocol.
const Path = "/mcp"

// connectionHeader is the protocol's session id, which has nothing to do with an AgentSession.
const connectionHeader = "Mcp-Session-Id"

// Routes returns the route of the protocol. With shared, the sessions that it makes have no owner.
func Routes(shared bool) []exchange.Route {
	schemas := sdk.NewSchemaCache()
	return []exchange.Route{{Pattern: "POST " + Path, Serve: func(w http.ResponseWriter, r *http.Request, c *client.Client) error {
		return (&caller{client: c, shared: shared, connection: r.Header.Get(connectionHeader)}).serve(w, r, schemas)
	}}}
}

// caller is who sends one message.
type caller struct {
	client *client.Client
	// shared is true if new sessions have no owner.
	shared bool
	// user is the Kubernetes user's name.
	user string
	// connection is empty for a client that has no handshake. message is the JSON-RPC id, which is unique within a connection.
	connection string
	message    jsonrpc.ID
}

// params has the members of a message's parameters that are needed before the SDK gets it.
type params struct {
	Name      string `json:"name"`
	RequestID any    `json:"requestId"`
}

func (c *caller) serve(w http.ResponseWriter, r *http.Request, schemas *sdk.SchemaCache) error {
	body, request, err := readMessage(w, r)
	if err != nil {
		return err
	}
	// Otherwise a handshake would succeed with a token that nothing else takes.
	if c.user, err = c.client.WhoAmI(r.Context()); err != nil {
		return err
	}
	c.message = request.ID
	var given params
	_ = json.Unmarshal(request.Params, &given) // the SDK refuses those that are malformed

	var agents []v1alpha1.Agent
	switch method := request.Method; {
	case method == "initialize":
		// Nothing is stored under this id. It only lets a notice of cancellation, on any replica, say whose call it means.
		w.Header().Set(connectionHeader, rand.Text())
	case method == "notifications/cancelled":
		c.cancelCall(r.Context(), given.RequestID)
	case method == "tools/list", method == "tools/call" && strings.HasPrefix(given.Name, askPrefix):
		if agents, err = c.client.UsableAgents(r.Context()); err != nil {
			return err
		}
	}

	server := sdk.NewServer(&sdk.Implementation{Name: "parley", Version: version.String()}, &sdk.ServerOptions{
		Instructions: instructions, SchemaCache: schemas, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ sdk.Request, cache *sdk.Cacheable) { cache.CacheScope = "private" },
	})
	server.AddReceivingMiddleware(endingWith(r.Context()))
	c.addTools(server, agents)

	// The SDK would drop the answer when the request's context ends, and a gateway that is stopping still has one to give.
	passed := r.WithContext(context.WithoutCancel(r.Context()))
	passed.Body = io.NopCloser(bytes.NewReader(body))
	w.Header().Set("X-Accel-Buffering", "no")
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: exchange.MaxBody,
		// The gateway has checked the host, and the SDK would refuse a listed one that comes by a port-forward or a sidecar.
		DisableLocalhostProtection: true,
	}).ServeHTTP(timeoutResponse{w}, passed)
	return nil
}

// readMessage returns an empty request for a message that is a response.
func readMessage(w http.ResponseWriter, r *http.Request) ([]byte, *jsonrpc.Request, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, exchange.MaxBody))
	if err != nil {
		return nil, nil, exchange.Unreadable(err)
	}
	if err := bounds.CheckJSONText(body); err != nil {
		return nil, nil, exchange.Invalid("", "the body %v", err)
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		return nil, nil, exchange.Invalid("", "the body is a batch: send each JSON-RPC message in a request of its own")
	}
	message, err := jsonrpc.DecodeMessage(body)
	if err != nil {
		return nil, nil, exchange.Invalid("", "the body is not a JSON-RPC message: %.200v", err)
	}
	if request, ok := message.(*jsonrpc.Request); ok {
		return body, request, nil
	}
	return body, &jsonrpc.Request{}, nil
}

// endingWith ends a handler's context with the HTTP request's, and for the same cause.
// It also recovers from a panic, because the SDK runs handlers where net/http cannot.
func endingWith(request context.Context) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, message sdk.Request) (_ sdk.Result, err error) {
			defer func() {
				if fault := recover(); fault != nil {
					err = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: fmt.Sprintf("the gateway failed: %v", fault)}
				}
			}()
			ctx, end := context.WithCancelCause(context.WithoutCancel(ctx))
			defer end(nil)
			defer context.AfterFunc(request, func() { end(context.Cause(request)) })()
			return next(ctx, method, message)
		}
	}
}

// timeoutResponse cuts off a caller who has stopped reading.
type timeoutResponse struct{ http.ResponseWriter }

func (w timeoutResponse) Write(data []byte) (int, error) {
	return sse.TimeoutWriter(w.ResponseWriter).Write(data)
}

func (w timeoutResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }
