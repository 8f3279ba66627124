package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"parley.dev/parley/internal/gateway/exchange"
)

// rig is a gateway before a server that notes what reaches it, and knows nobody. test/envtest has the real one.
type rig struct {
	*testing.T
	http.Handler
	reached []*http.Request
}

func newRig(t *testing.T, options Options) *rig {
	g := &rig{T: t}
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.reached = append(g.reached, r)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(cluster.Close)
	var err error
	options.Namespace = "home"
	options.Callers, err = PassThrough(&rest.Config{
		Host: cluster.URL, BearerToken: "own", Impersonate: rest.ImpersonationConfig{UserName: "own"},
	})
	require.NoError(t, err)
	handler, err := New(options)
	require.NoError(t, err)
	g.Handler = document(t).Handler(t, handler)
	return g
}

// request has a token, and takes other headers as "Name: value".
func request(line string, body io.Reader, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, "http://localhost:8080"+path, body)
	r.Header.Set("Authorization", "Bearer theirs")
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	return r
}

func (g *rig) do(r *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	g.ServeHTTP(answer, r)
	return answer
}

func (g *rig) get(path string, headers ...string) *httptest.ResponseRecorder {
	return g.do(request("GET "+path, nil, headers...))
}

// refuses checks the status and the code of an error, and that the cluster was not asked.
func (g *rig) refuses(r *http.Request, status int, code string) exchange.FailureDetail {
	g.Helper()
	g.reached = nil
	answer := g.do(r)
	var failure exchange.Failure
	require.NoError(g, json.Unmarshal(answer.Body.Bytes(), &failure), answer.Body)
	assert.Equal(g, fmt.Sprint(status, " ", code), fmt.Sprint(answer.Code, " ", failure.Error.Code),
		"%s %s %v: %s", r.Method, r.URL, r.Header, answer.Body)
	assert.Empty(g, g.reached)
	return failure.Error
}

func TestEveryRouteNeedsABearerToken(t *testing.T) {
	g := newRig(t, Options{})
	for _, route := range routes(false) {
		g.refuses(request(regexp.MustCompile(`{.*?}`).ReplaceAllString(route.Pattern, "x"), nil, "Authorization: "), 401, "invalid_api_key")
	}
	for _, header := range []string{"Bearer", "Bearer  ", "Bearer a b", "Basic dTpw", "theirs"} {
		g.refuses(request("GET /v1/me?token=theirs", nil, "Authorization: "+header, "Cookie: token=theirs"), 401, "invalid_api_key")
	}
	assert.Equal(t, "Bearer", g.get("/v1/me", "Authorization: ").Header().Get("WWW-Authenticate"))
}

func TestOnlyTheCallersTokenReachesTheAPIServerOverOneConnection(t *testing.T) {
	g := newRig(t, Options{})
	g.get("/v1/agents", "Impersonate-User: root", "Impersonate-Group: system:masters", "X-Remote-User: root", "Cookie: a=b")
	g.get("/v1/agents", "Authorization: bearer  other", "Parley-Namespace: away")
	require.Len(t, g.reached, 2)
	first, second := g.reached[0], g.reached[1]
	assert.Equal(t, http.Header{
		"Authorization": {"Bearer theirs"}, "Accept": {"application/json"}, "Accept-Encoding": {"gzip"}, "User-Agent": {"parley-gateway"},
	}, first.Header)
	assert.Equal(t, "Bearer other", second.Header.Get("Authorization"))
	assert.Contains(t, first.URL.Path, "/namespaces/home/")
	assert.Contains(t, second.URL.Path, "/namespaces/away/")
	assert.Equal(t, first.RemoteAddr, second.RemoteAddr)
}

func TestOnlyListedHostsAreAnswered(t *testing.T) {
	g := newRig(t, Options{Hosts: []string{"Parley.example"}})
	for _, host := range []string{"localhost", "127.0.0.1:9", "[::1]:9", "parley.EXAMPLE:443", "parley.example."} {
		assert.Equal(t, 200, g.get("/v1/openapi.json", "Host: "+host).Code, host)
	}
	for _, host := range []string{"other.example", "localhost.other.example", "a.parley.example", "10.0.0.1", ""} {
		g.refuses(request("GET /v1/agents", nil, "Host: "+host, "X-Forwarded-Host: localhost"), 403, "host_not_allowed")
		g.refuses(request("GET /", nil, "Host: "+host), 403, "host_not_allowed")
		assert.Equal(t, 200, g.get("/healthz", "Host: "+host, "Authorization: ").Code)
	}
}

func TestOnlyListedOriginsGetCORS(t *testing.T) {
	const listed = "https://chat.example"
	g := newRig(t, Options{Origins: []string{listed}})
	preflight := func(origin string) *http.Request {
		return request("OPTIONS /v1/sessions", nil, "Authorization: ", "Origin: "+origin, "Access-Control-Request-Method: POST")
	}
	for _, origin := range []string{
		"https://other.example", "http://chat.example", "http://localhost:8081", "null", listed + ".other.example",
	} {
		g.refuses(request("POST /v1/sessions", nil, "Origin: "+origin), 403, "origin_not_allowed")
		g.refuses(preflight(origin), 403, "origin_not_allowed")
		assert.Empty(t, g.do(preflight(origin)).Header().Get("Access-Control-Allow-Origin"))
	}
	own := g.get("/v1/openapi.json", "Origin: http://localhost:8080")
	assert.Equal(t, 200, own.Code)
	assert.Empty(t, own.Header().Get("Access-Control-Allow-Origin"))

	allowed := g.do(preflight(listed))
	assert.Equal(t, 204, allowed.Code)
	assert.Equal(t, listed, allowed.Header().Get("Access-Control-Allow-Origin"))
	assert.Contains(t, allowed.Header().Get("Access-Control-Allow-Headers"), "Authorization")
	assert.Equal(t, listed, g.get("/v1/me", "Origin: "+listed, "Authorization: ").Header().Get("Access-Control-Allow-Origin"),
		"a page can read an error too")
}

func TestASettingThatNoRequestCouldMatchIsRefused(t *testing.T) {
	for wrong, options := range map[string]Options{
		"Team_A":             {Namespace: "Team_A"},
		"a.example:443":      {Namespace: "n", Hosts: []string{"a.example:443"}},
		"*":                  {Namespace: "n", Hosts: []string{"*"}},
		"a.example":          {Namespace: "n", Origins: []string{"a.example"}},
		"https://a.example/": {Namespace: "n", Origins: []string{"https://a.example/"}},
		"https://*.example":  {Namespace: "n", Origins: []string{"https://*.example"}},
	} {
		_, err := New(options)
		assert.ErrorContains(t, err, `"`+wrong+`"`)
	}
}

func TestNoNameLeadsToAnotherPathOfTheAPIServer(t *testing.T) {
	g := newRig(t, Options{})
	for _, line := range []string{
		"GET /v1/agents/..", "GET /v1/agents/%2e%2e", "GET /v1/agents/a%2Fstatus",
		"DELETE /v1/sessions/..%2F..%2Fsecrets", "DELETE /v1/sessions/s%3Fx",
		"GET /v1/sessions//summary", "GET /v1/sessions/s/turns/a%2Fb",
		"POST /v1/sessions/s/approvals/%25", "GET /v1/sessions/s/files/../../t/log",
		"GET /v1/sessions/s/files/..%2Fexport", "GET /v1/sessions/" + strings.Repeat("s", 64),
	} {
		g.refuses(request(line, nil), 400, "invalid_request")
	}
	g.refuses(request("GET /v1/agents", nil, "Parley-Namespace: ../kube-system"), 400, "invalid_request")
}

func TestBadInputNamesWhatIsWrong(t *testing.T) {
	g := newRig(t, Options{})
	post := func(path, body string, headers ...string) *http.Request {
		return request("POST /v1/sessions"+path, strings.NewReader(body), headers...)
	}
	for r, param := range map[*http.Request]string{
		post("", ``):                                                                     "agent_id",
		post("", `{"agent_id":"a/b"}`):                                                   "agent_id",
		post("", `{"agent_id":1}`):                                                       "agent_id",
		post("", `{"agent":"a"}`):                                                        "agent",
		post("", `{"agent_id":"a","idle_timeout":"1d"}`):                                 "idle_timeout",
		post("", `{"agent_id":"a","ttl_after_idle":"0s"}`):                               "ttl_after_idle",
		post("", `{"agent_id":"a","storage_size":"10"}`):                                 "storage_size",
		post("", `{"agent_id":"a","labels":{"parley.dev/origin":"x"}}`):                  "labels",
		post("/s/switch-agent", `{}`):                                                    "agent_id",
		post("/s/approvals/a", `{"decision":"yes"}`):                                     "decision",
		post("/s/cancel", `{"turn":"t"}`):                                                "turn",
		post("/s/turns", `{"prompt":"p"}`, "Idempotency-Key: "):                          "Idempotency-Key",
		post("/s/turns", `{"prompt":"p"}`, "Idempotency-Key: "+strings.Repeat("k", 256)): "Idempotency-Key",
		request("GET /v1/sessions?watch=yes", nil):                                       "watch",
		request("GET /v1/sessions/s/events?after=-1", nil):                               "after",
		request("GET /v1/sessions/s/transcript?limit=1001", nil):                         "limit",
	} {
		assert.Equal(t, &param, g.refuses(r, 400, "invalid_request").Param)
	}
	for body, says := range map[string]string{
		`{`: "not the JSON object", `[]`: "takes, but a JSON array", `{} {}`: "more than one",
		`{"prompt":" "}`: "empty", `{"prompt":"p","output_schema":[]}`: "not a JSON object",
	} {
		assert.Contains(t, g.refuses(post("/s/turns", body), 400, "invalid_request").Message, says)
	}
}

func TestUnknownPathsAndMethodsAreErrorsOfTheUsualShape(t *testing.T) {
	g := newRig(t, Options{})
	for _, line := range []string{"GET /v1", "GET /v1/nothing", "GET /v1/sessions/", "POST /sessions"} {
		g.refuses(request(line, nil), 404, "unknown_route")
	}
	g.refuses(request("PUT /v1/sessions/s", nil), 405, "method_not_allowed")
	assert.Equal(t, "GET, DELETE", g.do(request("PUT /v1/sessions/s", nil)).Header().Get("Allow"))
}

func TestALargeBodyIsReadOnlyFromAKnownCallerAndUpToTheLimit(t *testing.T) {
	g := newRig(t, Options{})
	declared := func(length int64) *http.Request {
		r := request("POST /v1/sessions", iotest.ErrReader(errors.New("the body was read")))
		r.ContentLength = length
		return r
	}
	assert.Contains(t, g.refuses(declared(exchange.MaxBody+1), 413, "request_too_large").Message, "8 MiB")
	assert.Equal(t, 401, g.do(declared(exchange.MaxBody)).Code)
	assert.Equal(t, 401, g.do(declared(-1)).Code)

	_, err := exchange.Decode[struct{}](httptest.NewRecorder(), request("POST /", strings.NewReader(strings.Repeat(" ", exchange.MaxBody+1))))
	assert.Equal(t, exchange.TooLarge(exchange.MaxBody), err)
}

// pipes is a listener whose connections keep a synctest bubble's time.
type pipes struct {
	accepted chan net.Conn
	once     sync.Once
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.accepted) })
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// send writes the start of a request, and returns a way to wait for its answer: "STATUS BODY", or "" for none.
func (p *pipes) send(text string) func() string {
	ours, theirs := net.Pipe()
	p.accepted <- theirs
	go func() { _, _ = io.WriteString(ours, text) }()
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		defer ours.Close()
		if response, err := http.ReadResponse(bufio.NewReader(ours), nil); err == nil {
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			answer <- fmt.Sprint(response.StatusCode, " ", string(body))
		}
	}()
	return func() string { return <-answer }
}

// serveWaits serves a route that waits for as long as its path says.
func serveWaits(t *testing.T) (p *pipes, stop func()) {
	p = &pipes{accepted: make(chan net.Conn)}
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		assert.NoError(t, Serve(ctx, p, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := exchange.Decode[struct{}](w, r); err != nil {
				exchange.Fail(w, err)
				return
			}
			wait, _ := time.ParseDuration(r.URL.Path[1:])
			select {
			case <-time.After(wait):
				_ = exchange.Reply(w, http.StatusOK, "done")
			case <-r.Context().Done():
				exchange.Fail(w, context.Cause(r.Context()))
			}
		})))
	})
	return p, func() { cancel(); serving.Wait() }
}

func TestASlowRequestIsCutAndASlowAnswerIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stop := serveWaits(t)
		defer stop()
		assert.Empty(t, p.send("GET /0s HTTP/1.1\r\nHost: a\r\n")())
		assert.Contains(t, p.send("POST /0s HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{")(), "cut short")
		assert.Regexp(t, "^431 ", p.send("GET /0s HTTP/1.1\r\nHost: a\r\nA: "+strings.Repeat("a", 2*maxHeaderBytes)+"\r\n\r\n")())
		assert.Contains(t, p.send("POST /2h HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}")(), "done")
		assert.Contains(t, p.send("GET /2h HTTP/1.1\r\nHost: a\r\n\r\n")(), "done")
	})
}

func TestAStopCutsReadsAndGivesWritesTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, stop := serveWaits(t)
		read, write, endless := p.send("GET /10s HTTP/1.1\r\nHost: a\r\n\r\n"),
			p.send("POST /10s HTTP/1.1\r\nHost: a\r\n\r\n"), p.send("POST /2h HTTP/1.1\r\nHost: a\r\n\r\n")
		synctest.Wait()
		stop()
		assert.Regexp(t, "^503 .*stopping", read())
		assert.Contains(t, write(), "done")
		assert.Regexp(t, "^503 .*stopping", endless())
	})
}
