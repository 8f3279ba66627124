package envtest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
)

func TestPluginAttachesFilesAndFetchesThemBack(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "my server.log"), []byte("it broke\n"), 0o600))
	assert.Contains(t, p.fails(2, "run", "a", "Look.", "--name=s", "--attach", "my server.log", "--attach", "."), "kubectl parley cp")
	assert.False(t, p.Exists("s", &v1alpha1.AgentSession{}))

	p.MustKubectl("", "create", "role", "no-uploads", "--verb=*", "--resource=agentsessions.parley.dev,agents.parley.dev")
	p.MustKubectl("", "create", "rolebinding", "no-uploads", "--role=no-uploads", "--user=writer")
	p.Until("the role to take effect", func() bool { return may(p.Case, "writer", p.Namespace, "patch parley.dev/agentsessions never") })
	assert.Contains(t, p.fails(7, "run", "a", "Look.", "--name=never", "--attach", "my server.log", "--as=writer", "--shared"),
		"no turn was sent")
	assert.False(t, p.Exists("never", &v1alpha1.AgentSession{}))

	attach := []string{"Look.", "--turn=one", "--attach", "my server.log", "--attach", "-"}
	first := p.feed("\x00\x01", append([]string{"run", "a", "--name=s"}, attach...)...).exits(0)
	for _, shown := range []string{first.stderr.String(), p.ok("logs", "s"), p.ok("transcript", "s")} {
		assert.Equal(t, 1, strings.Count(shown, "my server.log (text/plain, 9 B)\n"), shown)
	}
	assert.Equal(t, "\x00\x01", p.ok("attachments", "s", "stdin"))
	p.ok("attachments", "s", "my server.log", "back/")
	assert.Equal(t, "it broke\n", p.local("back/my server.log"))

	again := append([]string{"send", "s"}, attach...)
	assert.Equal(t, first.stdout.String(), p.feed("\x00\x01", again...).exits(0).stdout.String())
	p.feed("other bytes", again...).exits(1)

	term := p.inTerminal("parley chat s")
	term.enter(`/attach my\ server.log back/my\ server.log`)
	term.shows("2 files for the next prompt")
	term.enter("/detach back/my server.log")
	term.shows("1 file for the next prompt")
	term.keys("Enter")
	term.showsTurns(2)
	assert.Contains(t, term.text(), "> See what is attached.\n"+p.sentBy()+"  + my server.log (text/plain, 9 B)\n\n")
	assert.Equal(t, 2, strings.Count(p.ok("attachments", "s"), "my server.log"))
}

func TestPluginCopiesIntoTheWorkspace(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	p.Session("s", "a").AwaitPhase(v1alpha1.SessionIdle)
	local := func(name string) string { return filepath.Join(p.dir, "tools", name) }
	require.NoError(t, errors.Join(os.MkdirAll(local("empty"), 0o755), os.WriteFile(local("hi"), []byte("#!/bin/sh\necho hi\n"), 0o755),
		os.Symlink("hi", local("link")), os.Symlink("../..", local("out"))))

	require.NoError(t, os.Chmod(local("."), 0o750))
	p.ok("cp", "tools", "s:")
	p.ok("cp", "tools/hi", "s:bin/")
	p.feed("piped\n", "cp", "-", "s:tools/empty/note").exits(0)
	assert.Equal(t, "hi\nhi\npiped\n../..\n750\n",
		p.ok("send", "s", "run: tools/link; bin/hi; cat tools/empty/note; readlink tools/out; stat -c %a tools"))
	p.fails(6, "cp", "tools", "nobody:")
}
