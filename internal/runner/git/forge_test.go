package git

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/egress/egresstest"
	"parley.dev/parley/internal/runner/git/gittest"
	"parley.dev/parley/internal/runner/secrets"
)

var appKeyMount = &link.Mounted{Field: "workspace.git.app.privateKeySecretRef", Kind: "Secret", Object: "app", Key: "key"}

// appHost puts GitHub's routes for an App's tokens in front of a git server, which takes only the latest token.
type appHost struct {
	*host
	key *rsa.PrivateKey

	mu       sync.Mutex
	minted   int
	current  string
	lifetime time.Duration
}

func newAppHost(t *testing.T, lifetime time.Duration) *appHost {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	h := &appHost{host: newHost(t), key: key, lifetime: lifetime}
	h.mount(appKeyMount, string(h.pem()))
	return h
}

func (h *appHost) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(h.key)})
}

func (h *appHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	route, isAPI := strings.CutPrefix(r.URL.Path, "/api/v3")
	if !isAPI {
		gittest.Handler(h.root, h.current).ServeHTTP(w, r)
		return
	}
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	_, err := jwt.Parse(bearer, func(*jwt.Token) (any, error) { return &h.key.PublicKey, nil }, jwt.WithIssuer("42"))
	w.Header().Set("Content-Type", "application/json")
	switch {
	case err == nil && route == "/repos/team/app/installation":
		_, _ = fmt.Fprint(w, `{"id": 7}`)
	case err == nil && route == "/app/installations/7/access_tokens":
		h.minted, h.current = h.minted+1, "ghs_"+rand.Text()
		_, _ = fmt.Fprintf(w, `{"token": %q, "expires_at": %q}`, h.current, time.Now().Add(h.lifetime).Format(time.RFC3339))
	default:
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprintf(w, `{"message": "not for %.20s"}`, bearer)
	}
}

func (h *appHost) change(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func appForge() *link.Forge { return &link.Forge{Type: "GitHub", AppID: 42, AppKey: appKeyMount} }

func TestGitGetsAnAppsTokensAsTheyExpireOrAreRevoked(t *testing.T) {
	t.Parallel()
	h := newAppHost(t, time.Minute)
	config := h.serve(h)
	config.Token, config.Forge, config.Push = nil, appForge(), true
	p := h.proxy(config)
	s := newSession(t, p)
	s.mustCheckout("")
	var minted int
	h.change(func() { minted, h.lifetime = h.minted, time.Hour })
	assert.Greater(t, minted, 1)

	s.sh("git push -q origin HEAD:refs/heads/one && git push -q origin HEAD:refs/heads/two")
	h.change(func() {
		assert.Equal(t, minted+1, h.minted, "a token is kept while it lasts")
		h.current = "another"
	})
	assert.Contains(t, s.sh("git fetch 2>&1 || true"), "the App in workspace.git.app")
	seen := s.sh("GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git fetch 2>&1 && env && cat .git/config")
	assert.NotRegexp(t, "ghs_|Authorization|PRIVATE KEY", seen)

	_, err := p.Forge().DefaultBranch(t.Context())
	assert.Contains(t, p.Describe(err), "not for [redacted]")
}

func TestTheForgeIsReachedWithTheRepositorysCAAndHTTPProxy(t *testing.T) {
	t.Parallel()
	h := newAppHost(t, time.Hour)
	egresstest.CheckClient(t, h, func(t *testing.T, setup egresstest.Setup) error {
		setup.Keys[appKeyMount.Path()] = &fstest.MapFile{Data: h.pem()}
		p, err := StartProxy(link.Git{URL: setup.URL + "/team/app.git", Forge: appForge(), CA: setup.CA, HTTPProxy: setup.Proxy}, setup.Keys)
		require.NoError(t, err)
		t.Cleanup(p.Close)
		_, err = p.upstream.appToken(t.Context())
		return err
	})
}

func TestAForgeThatCannotWorkIsRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	keys := fstest.MapFS{appKeyMount.Path(): {Data: []byte("ghp_a-token-by-mistake")}}
	err := Check(&link.Git{URL: "https://git.invalid/team/app", Forge: appForge()}, keys)
	require.ErrorAs(t, err, new(*secrets.KeyError))
	require.ErrorContains(t, err, "is not an RSA private key")
	require.ErrorContains(t, Check(&link.Git{URL: "https://git.invalid/app", Forge: appForge()}, keys), "/OWNER/NAME")
}
