// Package gateway is Parley over plain HTTP: one handler, which the plugin serves on loopback and a
// Deployment in the cluster. It decides who may call, and from where. The packages below it have the routes.
package gateway

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"parley.dev/parley/internal/gateway/console"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/gateway/mcp"
	"parley.dev/parley/internal/gateway/openai"
	"parley.dev/parley/internal/gateway/rest"
)

// OpenAPI describes every route, in YAML. The command openapigen generates it.
//
//go:embed openapi.yaml
var OpenAPI []byte

// Options configures a gateway.
type Options struct {
	Callers *Callers
	// Namespace is that of a request that names none.
	Namespace string
	// Hosts are the names that the gateway is reached by, besides those of loopback.
	Hosts []string
	// Origins are those whose pages may call it, besides its own.
	Origins []string
	// Shared gives new sessions no owner, unless a request asks for one. Otherwise each is private to its caller.
	Shared bool
}

type gateway struct {
	Options
	api *http.ServeMux
	// pages answers each read outside the API.
	pages http.Handler
}

// routes are the operations that need a caller.
func routes(shared bool) []exchange.Route {
	return slices.Concat(
		rest.Routes(shared),
		openai.Routes(shared),
		mcp.Routes(shared),
	)
}

// New returns the gateway's handler.
func New(options Options) (http.Handler, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	document, err := yaml.YAMLToJSONStrict(OpenAPI)
	if err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	g := &gateway{Options: options, api: http.NewServeMux()}
	g.pages = console.Handler()
	g.api.HandleFunc("/", g.unrouted)
	g.api.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		_ = exchange.Reply(w, http.StatusOK, json.RawMessage(document)) // it is JSON already
	})
	for _, route := range routes(options.Shared) {
		g.api.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := g.serveRoute(w, r, route); err != nil {
				exchange.Fail(w, err)
			}
		})
	}
	return g, nil
}

func (g *gateway) serveRoute(w http.ResponseWriter, r *http.Request, route exchange.Route) error {
	if limit := cmp.Or(route.MaxBody, exchange.MaxBody); r.ContentLength > limit {
		return exchange.TooLarge(limit)
	}
	c, err := g.Callers.client(r, g.Namespace)
	if err != nil {
		return err
	}
	return route.Serve(w, r, c)
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	// A probe comes by the pod's address, which no list of hosts can have.
	if reads && r.URL.Path == "/healthz" {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = fmt.Fprintln(w, "ok") // the prober has gone
		return
	}
	switch err := g.admit(w, r); {
	case err != nil:
		exchange.Fail(w, err)
	case isPreflight(r):
		allowPreflight(w)
	case reads && !strings.HasPrefix(r.URL.Path+"/", "/v1/") && r.URL.Path != mcp.Path:
		g.pages.ServeHTTP(w, r)
	default:
		// Nothing that the API sends may run in a browser, or be kept for another caller.
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
		w.Header().Set("Cache-Control", "no-store")
		g.api.ServeHTTP(w, r)
	}
}

// admit makes the checks that come before any route, and reads nothing of the body.
func (g *gateway) admit(w http.ResponseWriter, r *http.Request) error {
	if err := g.checkHost(r); err != nil {
		return err
	}
	if err := g.checkOrigin(w, r); err != nil {
		return err
	}
	// This is the decoded path, so an escaped dot or slash does not get past.
	if r.URL.Path != "/" && (!strings.HasPrefix(r.URL.Path, "/") || path.Clean(r.URL.Path) != strings.TrimSuffix(r.URL.Path, "/")) {
		return exchange.Invalid("", `a path starts with "/", and has no ".", ".." or empty part`)
	}
	return nil
}

// unrouted stands in for the mux's own 404 and 405, which are plain text.
func (g *gateway) unrouted(w http.ResponseWriter, r *http.Request) {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, func(method string) bool {
		_, pattern := g.api.Handler(&http.Request{Method: method, URL: r.URL})
		return pattern == "/"
	})
	failure := &exchange.Error{
		Status: http.StatusNotFound, Code: "unknown_route",
		Message: fmt.Sprintf("the gateway has no %.200q: /v1/openapi.json lists its routes", r.URL.Path),
	}
	if methods := strings.Join(allowed, ", "); methods != "" {
		w.Header().Set("Allow", methods)
		failure = &exchange.Error{Status: http.StatusMethodNotAllowed, Code: "method_not_allowed", Message: "this path takes only " + methods}
	}
	exchange.Fail(w, failure)
}
