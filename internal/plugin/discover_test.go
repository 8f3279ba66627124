package plugin

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func named(name string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(`{"name":"` + name + `"}`)}
}

func TestDiscoveryKeepsItsOrderAndReportsBrokenManifests(t *testing.T) {
	found, problems := Discover(t.Context(), fstest.MapFS{
		".claw-plugin/plugin.json":   named("claw"),
		".codex-plugin/plugin.json":  named("codex"),
		"plugins/b/plugin.json":      named("b"),
		"plugins/a/plugin.json":      named("a"),
		"plugins/bad/plugin.json":    {Data: []byte("{")},
		"plugins/big/plugin.json":    named(strings.Repeat("a", 1<<20)),
		"plugins/c/deep/plugin.json": named("deep"),
		"plugins/README.md":          {},
	})
	var sources []string
	for _, m := range found {
		assert.True(t, m.FromWorkspace)
		sources = append(sources, m.Source)
	}
	assert.Equal(t, []string{
		"plugins/a/plugin.json", "plugins/b/plugin.json", ".codex-plugin/plugin.json", ".claw-plugin/plugin.json",
	}, sources)
	require.Len(t, problems, 2)
	assert.ErrorContains(t, problems[0], "plugins/bad/plugin.json: line 1")
	assert.ErrorContains(t, problems[1], "plugins/big/plugin.json: the manifest is larger")
}

func TestWorkspaceWithoutPluginsIsNoProblem(t *testing.T) {
	found, problems := Discover(t.Context(), fstest.MapFS{})
	assert.Empty(t, found)
	assert.Empty(t, problems)
}

type failing struct{ err error }

func (f failing) Open(string) (fs.File, error) { return nil, f.err }

func TestUnreadableWorkspaceIsReported(t *testing.T) {
	lost := errors.New("the sandbox is gone")
	_, problems := Discover(t.Context(), failing{lost})
	require.Len(t, problems, 3)
	for _, problem := range problems {
		assert.ErrorIs(t, problem, lost)
	}
}

func TestDiscoverySaysWhereItStopped(t *testing.T) {
	workspace := fstest.MapFS{}
	for i := range maxFolders + 5 {
		workspace[fmt.Sprintf("plugins/p%02d/plugin.json", i)] = named("p")
	}
	found, problems := Discover(t.Context(), workspace)
	assert.Len(t, found, maxFolders)
	require.Len(t, problems, 1)
	assert.ErrorContains(t, problems[0], `"plugins/p32"`)
}
