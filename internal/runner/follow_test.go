package runner

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/git/gittest"
	"parley.dev/parley/test/model"
)

// repository is a server whose one file is "version".
type repository struct {
	t    *testing.T
	root string
	// While silent is true, a request gets no answer, and is announced on asked.
	silent atomic.Bool
	asked  chan struct{}
}

func (s *session) withRepository() *repository {
	r := &repository{t: s.t, root: s.t.TempDir(), asked: make(chan struct{}, 1)}
	r.push("1")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.silent.Load() {
			_, _ = io.Copy(io.Discard, request.Body)
			r.asked <- struct{}{}
			<-request.Context().Done()
			return
		}
		gittest.Handler(r.root, "").ServeHTTP(w, request)
	}))
	s.t.Cleanup(server.Close)
	s.want.Binding.Git = &link.Git{URL: server.URL + "/app"}
	return r
}

func (r *repository) push(version string) (commit string) {
	command := exec.CommandContext(r.t.Context(), "sh", "-ec", `git init -qb main app 2>/dev/null; cd app; printf $0 >version; git add .
		git -c user.name=a -c user.email=a@example.invalid commit -qm $0; git rev-parse HEAD`, version)
	command.Dir = r.root
	output, err := command.Output()
	require.NoError(r.t, err)
	return strings.TrimSpace(string(output))
}

func TestCheckoutMovesAsATurnStartsAndNotAsItResumes(t *testing.T) {
	s := newWorkspaceSession(t)
	remote := s.withRepository()
	s.script("one", model.Reply{Text: "So", Gate: never}, model.Reply{Text: "Done."})
	s.send("one")
	s.eventually("the model's call", func() bool { return len(s.prompts()) == 1 })
	second := remote.push("2")
	s.crash()
	s.apply()
	assert.Equal(t, conversation.Done, s.finished("one").Reason)
	assert.Equal(t, "1", s.workspaceFile("version"))
	assert.Equal(t, "one", s.lastRequest().Prompt())

	s.script("two", model.Reply{Text: "{}"})
	s.want.Turns = append(s.want.Turns, link.Turn{Name: "two", Prompt: "two", OutputSchema: json.RawMessage(`{"type":"object"}`)})
	s.apply()
	assert.Empty(t, s.finished("two").Warnings)
	assert.Equal(t, "2", s.workspaceFile("version"))
	assert.Equal(t, second, s.quiet().Checkout.Commit)
	assert.Contains(t, s.lastRequest().Prompt(), "to commit "+second[:12])
	assert.Contains(t, s.lastRequest().Prompt(), `"object"`, "the prompt has its other additions too")

	s.want.Revision = "absent"
	turn := s.run("three")
	require.Len(t, turn.Warnings, 1)
	assert.Contains(t, s.lastRequest().Prompt(), turn.Warnings[0])
	assert.Empty(t, s.quiet().Checkout.Revision)
}

func TestSilentRepositoryHoldsUpNoCancelAndAnInterruptedTurnStillFollows(t *testing.T) {
	s := newWorkspaceSession(t)
	remote := s.withRepository()
	s.run("one")
	remote.push("2")
	remote.silent.Store(true)
	s.send("two")
	<-remote.asked
	s.cancel("two")
	assert.Equal(t, conversation.Cancelled, s.finished("two").Reason)

	s.send("three")
	<-remote.asked
	s.crash()
	remote.silent.Store(false)
	s.apply()
	assert.Empty(t, s.finished("three").Warnings)
	assert.Equal(t, "2", s.workspaceFile("version"))
}

func TestSteerForAnotherRevisionWaitsForItsOwnTurn(t *testing.T) {
	s := newWorkspaceSession(t)
	remote := s.withRepository()
	s.script("one", model.Reply{Text: "Done.", Gate: "go"})
	s.send("one")
	s.eventually("the model's call", func() bool { return len(s.prompts()) == 1 })
	s.want.Revision = remote.push("2")
	s.want.Turns = append(s.want.Turns, link.Turn{Name: "two", Prompt: "two", Steer: true})
	s.apply()
	s.model.Open("go")
	assert.Empty(t, s.finished("two").Joined)
	assert.Equal(t, "2", s.workspaceFile("version"))
}
