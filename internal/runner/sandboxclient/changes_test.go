package sandboxclient

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/sandbox"
)

// reported needs a synctest bubble.
func reported(t *testing.T, result sandbox.Reply, sent ...sandbox.Change) ([]sandbox.Change, bool, error) {
	c := newClient()
	box := connect(t, c)
	go func() {
		result.ID, result.Done = (<-box.requests).ID, true
		for _, change := range sent {
			box.say(sandbox.Reply{ID: result.ID, Change: &change})
		}
		box.say(result)
	}()
	return c.Changes(t.Context(), "first")
}

func diffOf(text string) string { return "diff --git " + text + "\n" }

func TestReportThatBreaksTheContractIsRefused(t *testing.T) {
	good := sandbox.Change{Path: "m", Kind: sandbox.Created, Diff: diffOf("m")}
	for name, spoil := range map[string]func(*sandbox.Change){
		"path that leads out": func(c *sandbox.Change) { c.Path = "z/../../etc" },
		"absolute path":       func(c *sandbox.Change) { c.Path = "/z" },
		"no path":             func(c *sandbox.Change) { c.Path = "" },
		"zero in the path":    func(c *sandbox.Change) { c.Path = "z\x00" },
		"long path":           func(c *sandbox.Change) { c.Path = strings.Repeat("z", sandbox.MaxPathBytes+1) },
		"repeated path":       func(c *sandbox.Change) { c.Path = "m" },
		"out of order":        func(c *sandbox.Change) { c.Path = "a" },
		"unknown kind":        func(c *sandbox.Change) { c.Kind = "Renamed" },
		"long diff":           func(c *sandbox.Change) { c.Diff = diffOf(strings.Repeat("x", sandbox.MaxDiffBytes)) },
		"not a diff":          func(c *sandbox.Change) { c.Diff = "hello\n" },
		"neither":             func(c *sandbox.Change) { c.Diff = "" },
		"both":                func(c *sandbox.Change) { c.NoDiff = sandbox.NoDiffBinary },
		"unknown reason":      func(c *sandbox.Change) { c.Diff, c.NoDiff = "", "because" },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				bad := sandbox.Change{Path: "z", Kind: sandbox.Created, Diff: diffOf("z")}
				spoil(&bad)
				changes, _, err := reported(t, sandbox.Reply{}, good, bad)
				assert.ErrorContains(t, err, "bad report")
				assert.Empty(t, changes)
			})
		})
	}
}

func TestReportPastItsLimitsIsCut(t *testing.T) {
	for name, c := range map[string]struct {
		diff       string
		sent, kept int
	}{
		"files":         {diffOf("x"), sandbox.MaxChanges + 1, sandbox.MaxChanges},
		"escaped bytes": {diffOf(strings.Repeat("<", 200<<10)), 5, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sent []sandbox.Change
				for i := range c.sent {
					sent = append(sent, sandbox.Change{Path: fmt.Sprintf("%05d", i), Kind: sandbox.Modified, Diff: c.diff})
				}
				changes, truncated, err := reported(t, sandbox.Reply{}, sent...)
				require.NoError(t, err)
				assert.True(t, truncated)
				assert.Len(t, changes, c.kept)
				encoded, err := json.Marshal(changes)
				require.NoError(t, err)
				assert.Less(t, len(encoded), sandbox.MaxReportBytes)
			})
		})
	}
}

func TestSandboxSaysWhenItsReportIsPartialOrFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, truncated, err := reported(t, sandbox.Reply{Truncated: true})
		require.NoError(t, err)
		assert.True(t, truncated)

		_, _, err = reported(t, sandbox.Reply{IsError: true, Output: "no workspace"})
		assert.ErrorContains(t, err, "no workspace")
	})
}

func TestBaselineAndReportNeedASandbox(t *testing.T) {
	assert.ErrorIs(t, newClient().BeginTurn(t.Context(), "first", ""), ErrGone)
	_, _, err := newClient().Changes(t.Context(), "first")
	assert.ErrorIs(t, err, ErrGone)
}
