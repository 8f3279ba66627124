package scenario

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/gateway"
	"parley.dev/parley/test/conform"
)

var openAPI = sync.OnceValues(func() (*conform.Document, error) { return conform.Load(gateway.OpenAPI) })

// Gateway starts a gateway on loopback for the test's namespace, with the administrator's rights. Every
// exchange with it is held to the OpenAPI document.
func (c *Case) Gateway() (url, token string) { return c.GatewayAs("") }

// GatewayAs is Gateway, with the rights of a user.
func (c *Case) GatewayAs(user string) (url, token string) { return c.gateway(user, false) }

// SharedGatewayAs is GatewayAs for a gateway whose new sessions have no owner.
func (c *Case) SharedGatewayAs(user string) (url, token string) { return c.gateway(user, true) }

func (c *Case) gateway(user string, shared bool) (url, token string) {
	c.T.Helper()
	token = rand.Text()
	callers, err := gateway.SharedToken(c.As(user), token)
	require.NoError(c.T, err)
	handler, err := gateway.New(gateway.Options{Callers: callers, Namespace: c.Namespace, Shared: shared})
	require.NoError(c.T, err)
	return c.conforming(handler), token
}

// Conforming returns the URL of a proxy for a gateway that runs elsewhere, which holds it to the document.
func (c *Case) Conforming(gatewayURL string) string {
	c.T.Helper()
	target, err := url.Parse(gatewayURL)
	require.NoError(c.T, err)
	return c.conforming(httputil.NewSingleHostReverseProxy(target))
}

func (c *Case) conforming(handler http.Handler) string {
	c.T.Helper()
	document, err := openAPI()
	require.NoError(c.T, err)
	server := httptest.NewServer(document.Handler(c.T, handler))
	c.T.Cleanup(func() {
		// Close waits for every request, and a stream ends only with its connection.
		_ = server.Config.Close()
		server.Close()
	})
	return server.URL
}
