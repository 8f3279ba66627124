package git

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/git/gittest"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

const (
	token = "tok-5f1c9d27e8b34a60"
	agent = "coder"
	// oddBranch is a valid name that a shell would run.
	oddBranch = "a;touch${IFS}ran;'$(id)\""
)

var (
	tokenMount = &link.Mounted{Field: "workspace.git.tokenSecretRef", Kind: "Secret", Object: "git", Key: "token"}
	caMount    = &link.Mounted{Field: "workspace.git.caSecretRef", Kind: "Secret", Object: "git", Key: "ca"}
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// history is main (first, second, third), two other branches, two tags and a pull request.
var history = strings.ReplaceAll(`commit refs/heads/main
mark :1
WHO
data 5
first
M 644 inline README
data 4
one
M 644 inline .hidden
data 0
M 755 inline src/run me.sh
data 0
M 120000 inline link
data 7
nowhere
M 160000 1111111111111111111111111111111111111111 vendor/lib

commit refs/heads/main
mark :2
WHO
data 6
second
M 644 inline README
data 4
two

commit refs/heads/main
WHO
data 5
third
M 644 inline README
data 6
three
M 644 inline NEWS
data 0

commit refs/heads/feature/login
WHO
data 5
login
from :1

commit refs/pull/7/head
WHO
data 4
pull
from :2

reset refs/heads/`+oddBranch+`
from :2

reset refs/tags/light
from :1

tag v1
from :2
tagger T <t@example.com> 1700000000 +0000
data 2
v1
`, "WHO", "committer T <t@example.com> 1700000000 +0000")

// host is a git server with the repository team/app.git.
type host struct {
	t          *testing.T
	root, keys string
	handler    http.Handler
}

func newHost(t *testing.T, initOptions ...string) *host {
	h := &host{t: t, root: t.TempDir(), keys: t.TempDir()}
	h.handler = gittest.Handler(h.root, token)
	h.mount(tokenMount, token+"\n")
	require.NoError(t, os.MkdirAll(filepath.Join(h.root, "team/app.git"), 0o755))
	h.git(append([]string{"init", "--bare", "--template=", "--initial-branch=main"}, initOptions...)...)
	text := history
	if len(initOptions) > 0 {
		text = strings.ReplaceAll(text, strings.Repeat("1", 40), strings.Repeat("1", 64))
	}
	h.feed(text, "fast-import", "--quiet")
	return h
}

func (h *host) git(args ...string) string { return h.feed("", args...) }

func (h *host) feed(input string, args ...string) string {
	command := exec.CommandContext(h.t.Context(), "git", args...)
	command.Dir, command.Stdin = filepath.Join(h.root, "team/app.git"), strings.NewReader(input)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := command.CombinedOutput()
	require.NoError(h.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

func (h *host) mount(m *link.Mounted, value string) {
	path := filepath.Join(h.keys, m.Path())
	require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(h.t, os.WriteFile(path, []byte(value), 0o600))
}

func (h *host) fs() fs.FS { return os.DirFS(h.keys) }

// serve returns the configuration for the repository behind a handler.
func (h *host) serve(handler http.Handler) link.Git {
	server := httptest.NewServer(handler)
	h.t.Cleanup(server.Close)
	return link.Git{URL: server.URL + "/team/app.git", Token: tokenMount}
}

func (h *host) config() link.Git { return h.serve(h.handler) }

func (h *host) proxy(config link.Git) *Proxy {
	p, err := StartProxy(config, h.fs())
	require.NoError(h.t, err)
	h.t.Cleanup(p.Close)
	return p
}

// session is a sandbox whose commands go through a proxy.
type session struct {
	*sandboxtest.Box
	t     *testing.T
	proxy *Proxy
}

func newSession(t *testing.T, p *Proxy) *session { return &session{sandboxtest.Start(t), t, p} }

// newPlainSession has no bash and no programs but the few that a checkout needs. A shim stands in for
// the program of its name, which it finds in $real. An empty one removes the program.
func newPlainSession(t *testing.T, p *Proxy, shims map[string]string) *session {
	bin, path := t.TempDir(), os.Getenv("PATH")
	for _, name := range []string{"sh", "git", "cp", "mkdir", "mv", "rm", "touch"} {
		program, err := exec.LookPath(name)
		require.NoError(t, err)
		if shim, replaced := shims[name]; !replaced {
			require.NoError(t, os.Symlink(program, filepath.Join(bin, name)))
		} else if shim != "" {
			script := "#!/bin/sh\nreal=" + program + "\n" + shim + "\nexec $real \"$@\"\n"
			require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte(script), 0o755))
		}
	}
	t.Setenv("PATH", bin)
	defer t.Setenv("PATH", path)
	return newSession(t, p)
}

func (s *session) checkout(revision string) (string, error) {
	return s.proxy.Checkout(s.t.Context(), s.Client, agent, revision)
}

func (s *session) mustCheckout(revision string) string {
	commit, err := s.checkout(revision)
	require.NoError(s.t, err)
	return commit
}

func (s *session) try(command string) sandbox.Reply {
	args, err := json.Marshal(sandbox.Bash{Command: command})
	require.NoError(s.t, err)
	reply, err := s.Do(s.t.Context(), sandbox.Request{
		Op: sandbox.OpCall, Tool: sandbox.ToolBash, Args: args, Agent: agent, Timeout: sandboxtest.Patience, Env: s.proxy.Env(),
	}, func(string) {})
	require.NoError(s.t, err)
	return reply
}

func (s *session) sh(command string) string {
	reply := s.try(command)
	require.False(s.t, reply.IsError, "%s: %s", command, reply.Output)
	return strings.TrimSpace(reply.Output)
}

func (s *session) names() []string {
	entries, err := os.ReadDir(s.Workspace)
	require.NoError(s.t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (s *session) empty() {
	require.NoError(s.t, os.RemoveAll(s.Workspace))
	require.NoError(s.t, os.Mkdir(s.Workspace, 0o755))
}
