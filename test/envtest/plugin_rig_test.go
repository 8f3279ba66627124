package envtest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/test/localsuite"
	"parley.dev/parley/test/scenario"
)

// pluginFolder builds the plugin once, beside the cluster's other files.
var pluginFolder = sync.OnceValues(func() (string, error) { return localsuite.BuildPlugin(cluster) })

// plugin is a user with kubectl and the plugin on the PATH, and a folder to work in.
type plugin struct {
	*scenario.Case
	dir string
	env []string
}

func withPlugin(c *scenario.Case) *plugin {
	folder, err := pluginFolder()
	require.NoError(c.T, err)
	p := &plugin{Case: c, dir: c.T.TempDir()}
	p.env = []string{
		"PATH=" + strings.Join([]string{folder, filepath.Dir(cluster.Kubectl()), os.Getenv("PATH")}, ":"),
		"KUBECONFIG=" + cluster.Kubeconfig, "HOME=" + c.T.TempDir(), "LANG=C.UTF-8",
	}
	return p
}

// pluginRun is one run of kubectl parley.
type pluginRun struct {
	*plugin
	cmd            *exec.Cmd
	stdout, stderr growing
	ended          chan struct{}
}

// growing is output that can be read while it is written.
type growing struct {
	mu   sync.Mutex
	text strings.Builder
}

func (g *growing) Write(data []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.text.Write(data)
}

func (g *growing) String() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.text.String()
}

func (p *plugin) program(stdin, name string, args ...string) *pluginRun {
	p.T.Helper()
	r := &pluginRun{plugin: p, cmd: exec.CommandContext(p.T.Context(), name, args...), ended: make(chan struct{})}
	r.cmd.Dir, r.cmd.Env, r.cmd.Stdin, r.cmd.Stdout, r.cmd.Stderr = p.dir, p.env, strings.NewReader(stdin), &r.stdout, &r.stderr
	require.NoError(p.T, r.cmd.Start())
	go func() {
		defer close(r.ended)
		_ = r.cmd.Wait() // the exit status is read from the process
	}()
	return r
}

func (p *plugin) feed(stdin string, args ...string) *pluginRun {
	p.T.Helper()
	return p.program(stdin, cluster.Kubectl(), append(append([]string{"parley"}, args...), "-n", p.Namespace)...)
}

func (p *plugin) start(args ...string) *pluginRun {
	p.T.Helper()
	return p.feed("", args...)
}

// ok runs a verb that must succeed, and returns its standard output.
func (p *plugin) ok(args ...string) string {
	p.T.Helper()
	return p.start(args...).exits(0).stdout.String()
}

// fails runs a verb that must end with a status and print no result, and returns its standard error.
func (p *plugin) fails(status int, args ...string) string {
	p.T.Helper()
	r := p.start(args...).exits(status)
	require.Empty(p.T, r.stdout.String())
	return r.stderr.String()
}

func (r *pluginRun) exits(status int) *pluginRun {
	r.T.Helper()
	r.Until(fmt.Sprint("the end of ", r.cmd.Args[1:]), func() bool {
		select {
		case <-r.ended:
			return true
		default:
			return false
		}
	})
	require.Equal(r.T, status, r.cmd.ProcessState.ExitCode(), "%v: %s", r.cmd.Args[1:], &r.stderr)
	return r
}

func (r *pluginRun) prints(stream *growing, text string) {
	r.T.Helper()
	r.Until(fmt.Sprintf("%v to print %q", r.cmd.Args[1:], text), func() bool { return strings.Contains(stream.String(), text) })
}

func (p *plugin) sessionNamed(name string) *scenario.Session {
	return &scenario.Session{Case: p.Case, Name: name}
}

// sentBy is the line that follows a prompt of the plugin's own user.
func (p *plugin) sentBy() string { return "  Sent by " + ownUserName(p.Case) + "\n" }

func (p *plugin) local(name string) string {
	p.T.Helper()
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(p.T, err)
	return string(content)
}

func printedAs[Value any](t testing.TB, document string) (value Value) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(document), &value), document)
	return value
}
