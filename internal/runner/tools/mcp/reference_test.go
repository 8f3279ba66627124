package mcp

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

func reference(t *testing.T, transport string) []string {
	t.Parallel()
	dir, err := filepath.Abs("../../../../bin/mcp-reference")
	require.NoError(t, err)
	_, err = os.Stat(dir + "/node")
	require.NoError(t, err, "the reference server is not installed; run hack/mcp-reference.sh")
	return []string{dir + "/node", dir + "/node_modules/@modelcontextprotocol/server-everything/dist/index.js", transport}
}

func exerciseReference(t *testing.T, c client) {
	assert.Subset(t, remotes(c.offers()), []string{"echo", "get-sum", "get-tiny-image"})
	assert.Equal(t, "Echo: hé", c.ok("echo", `{"message":"hé"}`))
	assert.Contains(t, c.ok("get-sum", `{"a":2,"b":40}`), "42")
	assert.Contains(t, c.ok("get-tiny-image", ""), "[result-1.png]")
	assert.Contains(t, c.ok("get-resource-links", `{"count":1}`), "[link to the resource")
	assert.Contains(t, c.ok("get-structured-content", `{"location":"Chicago"}`), `"temperature"`)
	c.fails("get-sum", `{"a":"two"}`, "(?i)invalid")
}

func TestReferenceServerWorksOverStdio(t *testing.T) {
	exerciseReference(t, open(t, link.MCPServer{Command: reference(t, "stdio")}, nil, sandboxtest.Start(t)))
}

func TestReferenceServerWorksOverHTTPAndAfterARestart(t *testing.T) {
	argv := reference(t, "streamableHttp")
	dir, err := os.MkdirTemp("", "mcp") //nolint:usetesting // a test's name can be longer than a socket's path may be
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	// Given a port, the server would listen on every interface.
	socket := filepath.Join(dir, "sock")
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	start := func() (stop func()) {
		command := exec.Command(argv[0], argv[1:]...)
		command.Env = []string{"PORT=" + socket}
		require.NoError(t, command.Start())
		stop = func() { _, _, _ = command.Process.Kill(), command.Wait(), os.Remove(socket) }
		t.Cleanup(stop)
		require.Eventually(t, func() bool {
			conn, err := dial(t.Context(), "", "")
			return err == nil && conn.Close() == nil
		}, sandboxtest.Patience, sandboxtest.Tick)
		return stop
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "localhost"})
	proxy.Transport = &http.Transport{DialContext: dial, DisableKeepAlives: true}

	stop := start()
	c := open(t, link.MCPServer{URL: newSite(t, proxy.ServeHTTP).URL + "/mcp"}, nil, nil)
	exerciseReference(t, c)
	stop()
	start()
	assert.Equal(t, "Echo: again", c.ok("echo", `{"message":"again"}`))
}
