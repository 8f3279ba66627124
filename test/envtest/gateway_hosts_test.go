package envtest

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

var gatewayProgram = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(filepath.Dir(cluster.Kubeconfig), "parley-gateway")
	if output, err := exec.Command("go", "build", "-ldflags=-s", "-o", binary, "../../cmd/gateway").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return binary, nil
})

// deployedGateway runs the gateway with what its pod has, and with an administrator's kubeconfig that it must not use.
func deployedGateway(c *scenario.Case, flags ...string) (run *pluginRun, address string) {
	binary, err := gatewayProgram()
	require.NoError(c.T, err)
	server, err := url.Parse(c.Config.Host)
	require.NoError(c.T, err)
	p := &plugin{Case: c, dir: c.T.TempDir(), env: []string{
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(), "KUBECONFIG=" + cluster.Kubeconfig,
	}}
	require.NoError(c.T, os.WriteFile(filepath.Join(p.dir, "ca.crt"), c.Config.CAData, 0o600))
	run = p.program("", binary, append(flags, "-address=127.0.0.1:0", "-namespace="+c.Namespace, "-api-ca-file=ca.crt")...)
	return run, run.finds(&run.stderr, `"address":"(.*)"`)
}

// finds waits for output to match, and returns the pattern's group.
func (r *pluginRun) finds(stream *growing, pattern string) string {
	r.T.Helper()
	var match []string
	r.Until(fmt.Sprintf("%v to print %s", r.cmd.Args, pattern), func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(stream.String())
		return match != nil
	})
	return match[1]
}

func TestTheDeployedGatewayHasOnlyEachCallersRights(t *testing.T) {
	c := suite.Parallel(t)
	run, address := deployedGateway(c, "-shared", "-hosts=parley.example, other.example", "-origins=https://chat.example")
	proxy, prefix := c.Conforming("http://"+address), "system:serviceaccount:"+c.Namespace+":"
	account := func(role string) restCaller {
		c.MustKubectl("", "create", "serviceaccount", role)
		c.MustKubectl("", "create", "rolebinding", role, "--clusterrole=parley-"+role, "--serviceaccount="+c.Namespace+":"+role)
		c.Until("the role to take effect", func() bool { return may(c, prefix+role, c.Namespace, "get parley.dev/agentsessions") })
		return restCaller{Case: c, url: proxy, token: strings.TrimSpace(c.MustKubectl("", "create", "token", role))}
	}
	viewer, user, approver := account("viewer"), account("user"), account("approver")
	c.Agent("a", asksFirst)

	assert.Equal(t, prefix+"viewer", viewer.with("Impersonate-User", "admin").get("/v1/me").Get("user").Str)
	viewer.refuses(403, "forbidden", "POST /v1/sessions", `{"agent_id":"a"}`)
	assert.Equal(t, fmt.Sprintf(`[%q,%[1]q]`, prefix+"user"),
		user.gives(201, "POST /v1/sessions", `{"agent_id":"a","shared":false}`).picks("owner,memory_scope"))
	assert.Equal(t, `["s"]`, user.gives(201, "POST /v1/sessions", `{"agent_id":"a","id":"s"}`).picks("id,owner,memory_scope"))
	s := &scenario.Session{Case: c, Name: "s"}
	viewer.refuses(403, "forbidden", "POST /v1/sessions/s/turns", `{"prompt":"Go."}`)
	user.with("Parley-Namespace", "default").refuses(403, "forbidden", "GET /v1/sessions?watch=true", "")
	for _, token := range []string{"", "not-a-token"} {
		for _, path := range []string{"/v1/me", "/v1/sessions?watch=true", "/v1/sessions/s/events", "/v1/sessions/s/files"} {
			restCaller{Case: c, url: proxy, token: token}.refuses(401, "invalid_api_key", "GET "+path, "")
		}
	}

	log := viewer.stream("/v1/sessions/s/events?follow=true")
	for decision, output := range map[string]string{"Allow": "^ran\n$", "Deny": "denied by .*approver.*Because"} {
		turn := user.send("run: echo ran")
		id := pendingCall(s, turn).ID
		assert.Equal(t, fmt.Sprintf(`[%q,%q,"bash","{\"command\":\"echo ran\"}"]`, id, turn),
			viewer.get("/v1/sessions/s/approvals").picks("data.0.id,data.0.turn,data.0.tool,data.0.input"))
		assert.Equal(t, `["AwaitingApproval",1]`, viewer.get("/v1/sessions/s").picks("phase,pending_approvals.#"))
		line, body := "POST /v1/sessions/s/approvals/"+id, `{"decision":"`+decision+`","reason":"Because."}`
		assert.Contains(t, user.refuses(403, "forbidden", line, body), "parley-approver")
		approver.gives(200, line, body)
		assert.Equal(t, prefix+"approver", log.until("approval_decided").Get("approval.by").Str)
		assert.Regexp(t, output, s.Completed(turn).Output)
		approver.refuses(404, "not_found", line, body)
	}
	viewer.refuses(403, "forbidden", "GET /v1/sessions/s/files", "")
	user.get("/v1/sessions/s/files")

	viewer.with("Host", "other.example").get("/v1/me")
	viewer.with("Host", "third.example").refuses(403, "host_not_allowed", "GET /v1/me", "")
	viewer.with("Host", "third.example").get("/healthz")
	viewer.with("Origin", "https://chat.example").get("/v1/me")

	// A stop lets a turn that is waited for end, and cuts a stream with no word that it is whole.
	c.Script("a", c.Held("Last"))
	waited := make(chan string, 1)
	go func() {
		answer, err := user.try("POST /v1/sessions/s/turns", `{"prompt":"Go.","wait":true}`)
		waited <- fmt.Sprint(answer.Get("output").Str, " ", err)
	}()
	c.AwaitRequest("a", 5)
	require.NoError(t, run.cmd.Process.Signal(syscall.SIGTERM))
	assert.NotRegexp(t, `\b(end|error)\b`, strings.Join(log.remaining(), ","))
	c.Release("Last")
	assert.Equal(t, "Last <nil>", <-waited)
	assert.NotContains(t, run.exits(0).stderr.String(), user.token)
	assert.Equal(t, v1alpha1.SessionIdle, s.Get().Status.Phase)
}

func TestTheDeployedGatewayServesTLSAndTakesANewCertificate(t *testing.T) {
	c := suite.Parallel(t)
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	issue := func() *http.Client {
		certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(keyFile, key, 0o600))
		require.NoError(t, os.WriteFile(certFile, certificate, 0o600))
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certificate)
		return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	}
	first := issue()
	_, address := deployedGateway(c, "-tls-cert-file="+certFile, "-tls-key-file="+keyFile)
	reaches := func(browser *http.Client) func() bool {
		return func() bool {
			response, err := browser.Get("https://" + address + "/v1/openapi.json")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK && response.ProtoMajor == 2
		}
	}
	assert.True(t, reaches(first)())
	c.Until("the new certificate", reaches(issue()))
}

func TestServeLendsTheUsersRightsToWhoeverHasItsToken(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	run := p.start("serve", "--port", "0")
	address := run.finds(&run.stdout, `URL: +http://(127\.0\.0\.1:\d+)\n`)
	g := restCaller{Case: p.Case, url: p.Conforming("http://" + address), token: run.finds(&run.stdout, `Token: +(\S{26})\n`)}
	assert.JSONEq(t, fmt.Sprintf(`{"user":%q,"namespace":%q}`, ownUserName(p.Case), p.Namespace), g.get("/v1/me").body)
	g.gives(201, "POST /v1/sessions", `{"agent_id":"a","id":"s"}`)
	assert.Contains(t, g.ask("Hello.").Get("output").Str, "You said: Hello.")
	g.with("Authorization", "Bearer "+g.token[1:]).refuses(401, "invalid_api_key", "GET /v1/me", "")
	g.with("Host", "other.example").refuses(403, "host_not_allowed", "GET /v1/me", "")
	g.with("Origin", "https://other.example").refuses(403, "origin_not_allowed", "GET /v1/me", "")

	// The body is never sent, so an answer shows that it was not waited for.
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn,
		"POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", g.token, 1<<30)
	require.NoError(t, err)
	line, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	assert.Contains(t, line, " 413 ")

	_, port, _ := strings.Cut(address, ":")
	assert.Contains(t, p.fails(1, "serve", "--port", port), "choose another with --port")
	assert.Contains(t, p.fails(2, "serve", "--token="), "printable")
	watch := g.stream("/v1/sessions?watch=true")
	require.NoError(t, run.cmd.Process.Signal(os.Interrupt))
	run.exits(0)
	assert.NotContains(t, watch.remaining(), "end")

	chosen := p.start("serve", "--port", "0", "--token", "mine", "--as", "ada", "-o", "json")
	g.url, g.token = p.Conforming(chosen.finds(&chosen.stdout, `"url": "(.*)"`)), "mine"
	assert.Equal(t, "ada", g.get("/v1/me").Get("user").Str)
}

func TestUIKeepsTheTokenOffTheBrowsersCommandLine(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	browser := filepath.Join(p.dir, "browser")
	// Only a process of its own may write a program: another test's fork would hold it open.
	p.program("#!/bin/sh\necho \"$@\" >opening && mv opening opened\n", "/bin/sh", "-c", "cat >browser && chmod +x browser").exits(0)
	p.env = append(p.env, "BROWSER="+browser, "PARLEY_TOKEN=a+b&c")
	run := p.start("ui")
	console := run.finds(&run.stdout, `Console: +(.*)\n`)
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/#token=a%2Bb%26c$`, console)
	p.Until("the browser", func() bool {
		_, err := os.Stat(filepath.Join(p.dir, "opened"))
		return err == nil
	})
	page := strings.TrimSpace(p.local("opened"))
	content, err := os.ReadFile(page)
	require.NoError(t, err, "the browser is given a file, and nothing else")
	assert.Contains(t, string(content), `content="0;url=`+console+`"`)
	folder, err := os.Stat(filepath.Dir(page))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), folder.Mode().Perm())
	require.NoError(t, run.cmd.Process.Signal(syscall.SIGTERM))
	run.exits(0)
	assert.NoFileExists(t, page)

	p.env = append(p.env, "BROWSER=/absent")
	run = p.start("ui")
	run.prints(&run.stderr, "No browser could be opened")
	restCaller{Case: p.Case, url: run.finds(&run.stdout, `URL: +(.*)\n`), token: "a+b&c"}.get("/v1/me")
	require.NoError(t, run.cmd.Process.Signal(syscall.SIGTERM))
	run.exits(0)
}
