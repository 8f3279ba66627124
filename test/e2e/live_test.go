package e2e

import (
	"bufio"
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

func TestAStreamOutlastsTheAPIServersMinute(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a", scenario.Turn("slow", "run: sleep 65"))
	s.AwaitTurn("slow", v1alpha1.TurnRunning)
	// One plain request, because the client would hide a cut by reconnecting.
	stream := c.Open(c.Request(http.MethodGet, s.LivePath("log?follow=true&turn=slow"), nil), "")
	defer stream.Body.Close()
	assert.NotNil(t, regexp.MustCompile("event: turn_finished\n").FindReaderIndex(bufio.NewReader(stream.Body)))
}

func TestAStreamGoesOnWhileBothManagersAreReplaced(t *testing.T) {
	c := suite.Alone(t)
	c.AwaitLiveAPI()
	c.Agent("a", scenario.NoWorkspace)
	c.Script("a", c.Held("before and after"))
	s := c.Session("s", "a")
	turn, err := s.Handle().Send(c.Context(), v1alpha1.Turn{Prompt: "Go."})
	require.NoError(t, err)
	var text strings.Builder
	_, err = turn.Stream(c.Context(), func(event *live.Event) error {
		if event.Type == live.TextDelta {
			text.WriteString(event.Text)
		}
		if event.Type == live.TextDelta && event.Text == "after" {
			inSystem(c, "delete", "pods", "--all")
			c.Release("before and after")
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, "before and after", text.String())
}

func TestAClosedSessionIsReadAndExportedThoughItsAgentIsGone(t *testing.T) {
	c := suite.Parallel(t)
	agent := c.Agent("old")
	c.Agent("new", func(a *agentSpec) { a.Workspace.Image = busyboxImage })
	s := c.Session("s", "old")
	s.Shell("head -c 20000000 /dev/urandom > big; sha256sum big > sum; ln -s /parley/keys keys; ln -s /etc/passwd passwd")
	require.NoError(t, s.Handle().Close(c.Context()))
	c.Delete(agent)

	assert.Len(t, s.Transcript(), 4)
	for _, route := range []string{"files/keys", "files/passwd"} {
		code, body := s.Live(route)
		assert.Equal(t, http.StatusBadRequest, code, body)
	}
	var archive bytes.Buffer
	require.NoError(t, s.Handle().Export(c.Context(), &archive))
	copied, err := c.Parley("").Import(c.Context(), &archive, parley.ImportOptions{Agent: "new"})
	require.NoError(t, err)
	result, err := copied.Ask(c.Context(), "run: sha256sum -c sum && rm big")
	require.NoError(t, err)
	assert.Equal(t, "big: OK\n", result.Output)
}
