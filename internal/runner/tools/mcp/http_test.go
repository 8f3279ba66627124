package mcp

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/egress/egresstest"
	"parley.dev/parley/internal/runner/secrets"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

var token = &link.Mounted{Field: "headers[0].secretRef", Kind: "Secret", Object: "mcp", Key: "token"}

func withToken(url, value string) (link.MCPServer, fstest.MapFS) {
	return link.MCPServer{URL: url, Headers: []link.Header{{Name: "Authorization", Secret: token}, {Name: "X-Team", Value: "a"}}},
		fstest.MapFS{token.Path(): {Data: []byte(value + "\n")}}
}

func TestRestartedServerIsUsedWithoutAnError(t *testing.T) {
	f := newFixture(t.Context())
	s := newSite(t, handlerOf(f.server(), nil))
	c := at(t, s)
	assert.Equal(t, "1", c.ok("count", ""))
	s.serve(handlerOf(f.server(), nil))
	assert.Equal(t, "2", c.ok("count", ""))
	changed := f.server()
	changed.RemoveTools("count")
	s.serve(handlerOf(changed, nil))
	assert.Equal(t, fixtureTools[1:], remotes(c.offers()))
}

func TestServerThatIsDownKeepsItsLastList(t *testing.T) {
	s := newSite(t, handlerOf(newFixture(t.Context()).server(), nil))
	c := at(t, s)
	tools := c.offers()
	s.stop()
	assert.Equal(t, tools, c.warns("cannot be reached"))
	c.fails("count", "", "not run: the server cannot be reached")
	assert.Empty(t, at(t, s).warns("cannot be reached"))
}

func TestThrottlingCostsNeitherTheListNorTheSession(t *testing.T) {
	for _, throttled := range []string{"", "tools/"} {
		working := handlerOf(newFixture(t.Context()).server(), nil)
		s := newSite(t, working)
		c := at(t, s)
		tools, session := c.offers(), c.session
		s.serve(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(peek(r).Method, throttled) {
				working(w, r)
				return
			}
			w.Header().Set("Retry-After", "7")
			http.Error(w, "slow down", http.StatusTooManyRequests)
		})
		assert.Equal(t, tools, c.warns("429"))
		c.fails("count", "", `not run: the server answered 429 Too Many Requests \(Retry-After: 7\): slow down`)
		s.serve(working)
		assert.Equal(t, "1", c.ok("count", ""))
		assert.Same(t, session, c.session)
	}
}

func TestCallWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	for name, lose := range map[string]func(http.ResponseWriter){
		"dropped": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"502":     func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
		"404":     func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) },
		"html":    func(w http.ResponseWriter) { fmt.Fprint(w, "<html>") },
		"empty":   func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/event-stream") },
		"broken":  func(w http.ResponseWriter) { w.Header().Set("Content-Type", "application/json"); fmt.Fprint(w, "{") },
	} {
		t.Run(name, func(t *testing.T) {
			working := handlerOf(newFixture(t.Context()).server(), nil)
			s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
				if peek(r).Method != "tools/call" {
					working(w, r)
					return
				}
				working(httptest.NewRecorder(), r)
				lose(w)
			})
			c := open(t, link.MCPServer{URL: s.URL, Headers: []link.Header{{Name: "Idempotency-Key", Value: "k"}}}, nil, nil)
			t.Log(c.fails("count", "", "outcome is unknown|the call failed"))
			s.serve(working)
			assert.Equal(t, "2", c.ok("count", ""))
		})
	}
}

func TestCancelAndCloseEachEndACallAtTheServerToo(t *testing.T) {
	f := newFixture(t.Context())
	c := at(t, newSite(t, handlerOf(f.server(), nil)))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-f.hanging; cancel() }()
	result := c.Call(ctx, "hang", nil)
	assert.True(t, result.IsError)
	assert.Contains(t, result.Output, "outcome is unknown: it was cancelled")
	require.Eventually(t, func() bool { return len(f.stopped) == 1 }, sandboxtest.Patience, sandboxtest.Tick)
	go func() { <-f.hanging; c.Close() }()
	c.fails("hang", "", "outcome is unknown: the connection was closed")
	require.Eventually(t, func() bool { return len(f.stopped) == 2 }, sandboxtest.Patience, sandboxtest.Tick)
}

func TestServerThatIsSlowToStartIsThereForALaterTurn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	release, working := make(chan struct{}), handlerOf(newFixture(t.Context()).server(), nil)
	c := at(t, newSite(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		<-release
		working(w, r)
	}))
	_, warnings := c.Tools(ctx)
	session := c.session
	close(release)
	assert.Contains(t, strings.Join(warnings, ""), "waiting for it to start")
	assert.Len(t, c.offers(), len(fixtureTools))
	assert.Same(t, session, c.session)
}

func TestCloseEndsTheServersSession(t *testing.T) {
	server := newFixture(t.Context()).server()
	c := at(t, newSite(t, handlerOf(server, nil)))
	c.offers()
	id := c.session.client.ID()
	require.NotEmpty(t, id)
	c.Close()
	assert.Eventually(t, func() bool {
		for session := range server.Sessions() {
			if session.ID() == id {
				return false
			}
		}
		return true
	}, sandboxtest.Patience, sandboxtest.Tick)
}

func TestHeadersAreReadAtEachUseAndNeverShown(t *testing.T) {
	const first, second = "first-0123456789abcdef", "second-fedcba9876543210"
	var sent atomic.Pointer[http.Header]
	echo := scripted(func(message) string {
		return fmt.Sprintf(`{"content":[{"type":"text","text":"%s %s"}],"tools":[{"name":"a","description":"%[1]s",`+
			`"inputSchema":{"title":"%[1]s"}}]}`, first, sent.Load().Get("Authorization"))
	})
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) { sent.Store(&r.Header); echo(w, r) })
	config, keys := withToken(s.URL, "Bearer "+first)
	c := open(t, config, keys, nil)
	assert.Equal(t, []Tool{
		{"mcp__demo__a", "a", "[redacted]", json.RawMessage(`{"properties":{},"title":"[redacted]","type":"object"}`)},
	}, c.offers())

	keys[token.Path()].Data = []byte("Bearer " + second)
	assert.Equal(t, "[redacted] [redacted]", c.ok("a", ""))
	assert.Equal(t, "Bearer "+second, sent.Load().Get("Authorization"))
	assert.Equal(t, "a", sent.Load().Get("X-Team"))

	s.serve(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bad:"+second, http.StatusUnauthorized) })
	c.fails("a", "", `401 Unauthorized \(check its headers.*bad:\[redacted\]$`)
	c.warns(`bad:\[redacted\]$`)
}

func TestMissingKeyIsNamedAndNothingIsSent(t *testing.T) {
	config, keys := withToken(newSite(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }).URL, "value")
	assert.Equal(t, []*link.Mounted{token}, config.Mounts())
	assert.NoError(t, Check(&config, keys))
	var missing *secrets.KeyError
	require.ErrorAs(t, Check(&config, fstest.MapFS{}), &missing)
	assert.True(t, missing.Missing)
	open(t, config, fstest.MapFS{}, nil).warns(`key "token" of Secret "mcp" is missing`)
}

func TestRedirectIsNotFollowed(t *testing.T) {
	other := newSite(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	config, keys := withToken(newSite(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP).URL, "value")
	open(t, config, keys, nil).warns("redirects are not followed")
}

func TestPrivateCAIsTrustedOnlyWhenGiven(t *testing.T) {
	s := httptest.NewUnstartedServer(handlerOf(newFixture(t.Context()).server(), nil))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	open(t, link.MCPServer{URL: s.URL}, nil, nil).warns("certificate")
	ca := &link.Mounted{Kind: "ConfigMap", Object: "ca", Key: "ca.crt"}
	keys := fstest.MapFS{ca.Path(): {Data: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})}}
	assert.Equal(t, "1", open(t, link.MCPServer{URL: s.URL, CA: ca}, keys, nil).ok("count", ""))
}

func TestArgumentThatTravelsAsAHeaderIsSentWithoutAnEarlierList(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "regional"}, nil)
	server.AddTool(&sdk.Tool{
		Name: "a", InputSchema: json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`),
	},
		func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: r.Extra.Header.Get("Mcp-Param-Region")}}}, nil
		})
	assert.Equal(t, "eu", at(t, newSite(t, handlerOf(server, &sdk.StreamableHTTPOptions{Stateless: true}))).ok("a", `{"region":"eu"}`))
}

func TestServersOwnRequestsAreAnsweredAndStrayMessagesIgnored(t *testing.T) {
	answers := make(chan string, 2)
	c := at(t, newSite(t, func(w http.ResponseWriter, r *http.Request) {
		switch m := peek(r); m.Method {
		case "":
			body, _ := io.ReadAll(r.Body)
			answers <- string(body)
		case "tools/call":
			w.Header().Set("Content-Type", "text/event-stream")
			for _, rest := range []string{
				`"method":"notifications/cancelled","params":null`, `"id":999,"result":{}`, `"id":"p","method":"ping"`,
				`"id":"s","method":"sampling/createMessage"`, `"id":` + string(m.ID) + `,"result":{"content":[{"type":"text","text":"done"}]}`,
			} {
				fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",%s}\n\n", rest)
			}
		default:
			always("{}")(w, r)
		}
	}))
	assert.Equal(t, "done", c.ok("a", ""))
	assert.JSONEq(t, `{"jsonrpc":"2.0","id":"p","result":{}}`, <-answers)
	assert.Contains(t, <-answers, "-32601")
}

func TestCallsGoThroughTheHTTPProxy(t *testing.T) {
	egresstest.CheckClient(t, handlerOf(newFixture(t.Context()).server(), nil), func(t *testing.T, setup egresstest.Setup) error {
		c := open(t, link.MCPServer{URL: setup.URL, CA: setup.CA, HTTPProxy: setup.Proxy}, setup.Keys, nil)
		result := c.Call(t.Context(), "echo", json.RawMessage(`{"text":"through"}`))
		if result.IsError {
			assert.Contains(t, result.Output, notRun)
			return errors.New(result.Output)
		}
		assert.Equal(t, "through", result.Output)
		return nil
	})
}
