package git

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/secrets"
)

const discovery = "/team/app.git/info/refs?service=git-upload-pack"

func request(t *testing.T, p *Proxy, method, path string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+p.local.Host+path, body)
	require.NoError(t, err)
	return r
}

// ask returns the status and the whole of the proxy's answer, headers included.
func ask(t *testing.T, r *http.Request) (int, string) {
	response, err := http.DefaultTransport.RoundTrip(r)
	require.NoError(t, err)
	defer response.Body.Close()
	dump, err := httputil.DumpResponse(response, true)
	require.NoError(t, err)
	return response.StatusCode, string(dump)
}

func TestPushIsRefusedUnlessAllowed(t *testing.T) {
	h := newHost(t)
	before := h.git("rev-parse", "main")
	s := newSession(t, h.proxy(h.config()))
	s.mustCheckout("")
	reply := s.try("git commit -q --allow-empty -m mine && git push origin")
	assert.True(t, reply.IsError)
	assert.Contains(t, reply.Output, "remote: parley: pushing is not allowed; the Agent must set workspace.git.push")
	status, _ := ask(t, request(t, s.proxy, http.MethodPost, "/team/app.git/git-receive-pack", strings.NewReader("0000")))
	assert.Equal(t, http.StatusForbidden, status)
	assert.Equal(t, before, h.git("rev-parse", "main"))
}

func TestLargePushAndLongFetchPassThroughANewProxy(t *testing.T) {
	h := newHost(t)
	var seen sync.Map
	config := h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		for _, fact := range append([]string{user, r.Header.Get("Git-Protocol"), r.Header.Get("Content-Encoding")}, r.TransferEncoding...) {
			seen.Store(fact, true)
		}
		h.handler.ServeHTTP(w, r)
	}))
	config.Push, config.PushBranches = true, []string{"main"}
	s := newSession(t, h.proxy(config))
	s.mustCheckout("")
	assert.Empty(t, s.sh("grep -rlF -e "+s.proxy.local.Host+" -e "+token+" . $HOME; env | grep -F "+token+"; true"))
	s.proxy.Close()
	s.proxy = h.proxy(config)

	head := s.sh("head -c 1500000 /dev/urandom >big && git add big && git commit -qm big && git push -q origin && git rev-parse HEAD")
	assert.Equal(t, head, h.git("rev-parse", "main"))

	// Git compresses a request that wants many commits.
	var branches strings.Builder
	for i := range 30 {
		fmt.Fprintf(&branches, "commit refs/heads/b%d\ncommitter T <t@example.com> %d +0000\ndata 0\n\n", i, 1700000000+i)
	}
	h.feed(branches.String(), "fast-import", "--quiet")
	assert.Equal(t, h.git("rev-parse", "b29"), s.sh("git fetch -q origin && git rev-parse origin/b29"))
	assert.Equal(t, "1500000", s.sh("git clone -q "+config.URL+" ../copy && wc -c <../copy/big"))
	for _, fact := range []string{DefaultUsername, "version=2", "gzip", "chunked"} {
		_, ok := seen.Load(fact)
		assert.True(t, ok, fact)
	}
}

func TestHTTPProxyIsUsedOnlyForOtherRepositories(t *testing.T) {
	h := newHost(t)
	var asked atomic.Value
	corporate := h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.URL.Path + r.Header.Get("Authorization"))
		http.NotFound(w, r)
	}))
	config := h.config()
	s := newSession(t, h.proxy(config))
	list := "http_proxy=" + strings.TrimSuffix(corporate.URL, "/team/app.git") + " git ls-remote "
	assert.Contains(t, s.sh(list+config.URL), "refs/heads/main")
	assert.Nil(t, asked.Load())
	for _, sibling := range []string{"-docs.git", ".wiki.git", ".github.io"} {
		assert.True(t, s.try(list+strings.TrimSuffix(config.URL, ".git")+sibling).IsError)
		assert.Equal(t, "/team/app"+sibling+"/info/refs", asked.Load())
	}
}

func TestURLIsDataToTheShellAndToGit(t *testing.T) {
	h := newHost(t)
	const name = "it's a=$(id) é.git"
	h.git("clone", "--bare", ".", "../"+name)
	config := h.config()
	config.URL = strings.Replace(config.URL, "app.git", name, 1)
	s := newSession(t, h.proxy(config))
	assert.Equal(t, h.git("rev-parse", "main"), s.mustCheckout(""))
	assert.Empty(t, s.sh("git fetch -q origin"))
}

func TestOnlyTheSmartProtocolOfOneRepositoryIsServed(t *testing.T) {
	h := newHost(t)
	var calls atomic.Int32
	p := h.proxy(h.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) })))
	for _, line := range []string{
		"GET /", "GET /team/app.git/HEAD", "GET /team/app.git/info/refs", "GET /team/app.git/objects/info/packs",
		"GET " + discovery + "&x=1", "POST " + discovery, "HEAD " + discovery, "GET /team/app.git/git-upload-pack",
		"GET /team/app2.git/info/refs?service=git-upload-pack", "GET /team/app.git/../b.git/info/refs?service=git-upload-pack",
		"POST /team/app.git/git-upload-pack?service=git-receive-pack", "POST /team/app.git/git-upload-archive",
		"POST /team/app2.git/info/lfs/objects/batch", "DELETE /team/app.git",
	} {
		method, path, _ := strings.Cut(line, " ")
		status, _ := ask(t, request(t, p, method, path, nil))
		assert.Equal(t, http.StatusNotFound, status, line)
	}
	elsewhere := request(t, p, http.MethodGet, discovery, nil)
	elsewhere.Host = p.remote.Host
	status, _ := ask(t, elsewhere)
	assert.Equal(t, http.StatusNotFound, status)

	lfs := httptest.NewRecorder()
	p.serve(lfs, request(t, p, http.MethodPost, "/team/app.git/info/lfs/objects/batch", nil))
	assert.Equal(t, http.StatusTemporaryRedirect, lfs.Code)
	assert.Equal(t, p.stem()+".git/info/lfs/objects/batch", lfs.Header().Get("Location"))
	assert.Zero(t, calls.Load())
}

func TestTokenIsReadAtEachRequest(t *testing.T) {
	h := newHost(t)
	p := h.proxy(h.config())
	h.mount(tokenMount, "an-expired-token")
	status, answer := ask(t, request(t, p, http.MethodGet, discovery, nil))
	assert.Equal(t, http.StatusForbidden, status)
	assert.NotContains(t, strings.ToLower(answer), "www-authenticate")
	h.mount(tokenMount, token)
	status, _ = ask(t, request(t, p, http.MethodGet, discovery, nil))
	assert.Equal(t, http.StatusOK, status)
}

func TestRedirectIsFollowedOnlyOnTheSameServer(t *testing.T) {
	h := newHost(t)
	var calls atomic.Int32
	other := h.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	config := h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target, moved := map[string]string{
			"/renamed/info/refs": discovery,
			"/away/info/refs":    other.URL + "/info/refs?service=git-upload-pack",
			"/secure/info/refs":  "https://" + r.Host + discovery,
			"/login/info/refs":   "/users/sign_in",
			"/loop/info/refs":    "/loop/info/refs",
		}[r.URL.Path]
		if !moved {
			h.handler.ServeHTTP(w, r)
			return
		}
		http.Redirect(w, r, target, http.StatusMovedPermanently)
	}))
	s := newSession(t, nil)
	at := func(path string) *Proxy {
		return h.proxy(link.Git{URL: strings.Replace(config.URL, "team/app.git", path, 1), Token: tokenMount})
	}
	for path, want := range map[string]string{
		"away": "redirects to " + other.URL, "secure": "redirects to https://", "login": "/users/sign_in", "loop": "more than 5 times",
	} {
		s.proxy = at(path)
		_, err := s.checkout("")
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, calls.Load())
	s.proxy = at("renamed")
	assert.Equal(t, h.git("rev-parse", "main"), s.mustCheckout(""))
}

func TestEchoedCredentialsDoNotReachTheSandbox(t *testing.T) {
	h := newHost(t)
	for _, status := range []int{
		http.StatusOK, http.StatusFound, http.StatusUnauthorized, http.StatusNotFound, http.StatusInternalServerError,
	} {
		var login atomic.Value
		config := h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			login.Store(strings.TrimPrefix(r.Header.Get("Authorization"), "Basic "))
			echo := fmt.Sprint("echo-", token, "-", login.Load())
			w.Header().Set("Set-Cookie", echo)
			w.Header().Set("Location", "/"+echo)
			w.Header().Set("Content-Type", "text/plain; charset="+token)
			if status == http.StatusOK {
				w.Header().Set("Content-Type", "application/x-git-receive-pack-result; charset="+token)
				echo = packet("ERR "+echo) + packet("\x02"+echo) + packet("\x03"+echo) + packet("\x01"+packet("ng main "+echo)) + "0000"
			}
			w.WriteHeader(status)
			fmt.Fprint(w, echo)
		}))
		config.Push = true
		_, answer := ask(t, request(t, h.proxy(config), http.MethodPost, "/team/app.git/git-receive-pack", strings.NewReader("0000")))
		assert.Contains(t, answer, "echo-", status)
		assert.NotContains(t, answer, token, status)
		assert.NotContains(t, answer, login.Load(), status)
	}
}

func TestBothBodiesAreStreamed(t *testing.T) {
	h := newHost(t)
	p := h.proxy(h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, control.EnableFullDuplex())
		w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
		_, _ = io.Copy(flushing{w, control, new(atomic.Int64)}, r.Body)
	})))
	rest, send := io.Pipe()
	defer send.Close()
	body := io.MultiReader(strings.NewReader(packet("one")), rest)
	response, err := http.DefaultTransport.RoundTrip(request(t, p, http.MethodPost, "/team/app.git/git-upload-pack", body))
	require.NoError(t, err)
	defer response.Body.Close()
	first := make([]byte, len(packet("one")))
	_, err = io.ReadFull(response.Body, first)
	require.NoError(t, err)
	fmt.Fprint(send, "PACK and the rest")
	require.NoError(t, send.Close())
	second, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, packet("one")+"PACK and the rest", string(first)+string(second))
}

func TestCheckNamesTheMissingKeyOrTheBadURL(t *testing.T) {
	config := link.Git{URL: "https://127.0.0.1/app", Token: tokenMount, CA: caMount}
	assert.Equal(t, []*link.Mounted{tokenMount, caMount}, config.Mounts())
	var mount *secrets.KeyError
	require.ErrorAs(t, Check(&config, fstest.MapFS{}), &mount)
	assert.True(t, mount.Missing)

	for _, url := range []string{
		"", "git@127.0.0.1:app.git", "ssh://127.0.0.1/app", "-x", "https://me:hunter2@127.0.0.1/app", "https://127.0.0.1/app#main",
	} {
		err := Check((&link.Git{URL: url}), fstest.MapFS{})
		require.ErrorContains(t, err, "workspace.git.url must", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
