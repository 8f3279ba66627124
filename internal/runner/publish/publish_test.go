package publish_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/claudecode"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/internal/runner/harness/opencode"
	"parley.dev/parley/test/gitea"
	"parley.dev/parley/test/model"
)

func TestMain(m *testing.M) { harnesstest.Main(m, gitea.StopShared) }

const native = "Native"

var drivers = map[string]driver.Driver{
	catalog.ClaudeCode: claudecode.Driver{}, catalog.Codex: codex.Driver{}, catalog.OpenCode: opencode.Driver{},
}

// session is a real runner whose repository is on a real Gitea, behind a proxy that can disturb the API's writes.
type session struct {
	*harnesstest.Session
	// repo is as its owner acts on it. It has the branch parley/fix.
	repo gitea.Repo
	bot  *gitea.User
	// onWrite, if set, serves the next write. forward has Gitea carry it out.
	onWrite atomic.Pointer[func(w http.ResponseWriter, r *http.Request, forward func())]
	writes  atomic.Int64
}

func start(t *testing.T, harness string) *session {
	t.Parallel()
	server := gitea.Shared(t)
	s := &session{repo: server.User(t, "owner").Repo("app", true), bot: server.User(t, "bot")}
	s.repo.Grant(s.bot, sdk.AccessModeWrite)
	s.repo.Commit("parley/fix", "fix.txt", "fixed")
	if harness == native {
		s.Session = harnesstest.Start(t, catalog.OpenCode, nil)
		s.Want.Binding.Harness = nil
	} else {
		s.Session = harnesstest.Start(t, harness, drivers[harness])
	}

	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && strings.HasPrefix(r.URL.Path, "/api/") {
			s.writes.Add(1)
			if disturb := s.onWrite.Swap(nil); disturb != nil {
				(*disturb)(w, r, func() { proxy.ServeHTTP(httptest.NewRecorder(), r) })
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	t.Cleanup(s.Stop)

	token := &link.Mounted{Kind: "Secret", Object: "bot", Key: "token"}
	path := filepath.Join(s.Keys, token.Path())
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(s.bot.NewToken("write:repository", "write:issue", "read:user")), 0o600))
	s.Want.Binding.Git = &link.Git{
		URL: front.URL + "/" + s.repo.Owner + "/app.git", Token: token, Push: true, PushBranches: []string{"parley/*"},
		Forge: &link.Forge{Type: "Gitea"},
	}
	return s
}

// holdNextWrite keeps the answer from the runner. The channel is closed when Gitea has carried the write out, or if it is not
// to, when the write has come.
func (s *session) holdNextWrite(carryOut bool) <-chan struct{} {
	held := make(chan struct{})
	s.onWrite.Store(new(func(_ http.ResponseWriter, r *http.Request, forward func()) {
		if carryOut {
			forward()
		}
		_, _ = io.Copy(io.Discard, r.Body)
		close(held)
		<-r.Context().Done()
	}))
	return held
}

func (s *session) await(held <-chan struct{}) {
	s.Eventually("the write", func() bool {
		select {
		case <-held:
			return true
		default:
			return false
		}
	})
}

// results returns the results of all calls so far.
func (s *session) results() (texts []string) {
	for _, event := range s.Events(live.ToolResult) {
		texts = append(texts, event.Text)
	}
	return texts
}

// run has the model make calls in a new turn, and returns their results.
func (s *session) run(calls ...model.Reply) []string {
	prompt := fmt.Sprintf("Step %d.", len(s.Want.Turns))
	s.Script(prompt, append(calls, model.Reply{Text: "Done."})...)
	s.Answer(prompt)
	results := s.results()
	return results[len(results)-len(calls):]
}

func (s *session) opened() []int64 { return s.Apply().Journal.PullRequests }

func open(head, title string) model.Reply {
	return calling(catalog.ToolOpenPullRequest, map[string]string{"head": head, "title": title, "body": "It works."})
}

func comment(number int64, body string) model.Reply {
	return calling(catalog.ToolPostComment, struct {
		Number int64  `json:"number"`
		Body   string `json:"body"`
	}{number, body})
}

func calling[Input any](tool string, input Input) model.Reply {
	arguments, _ := json.Marshal(input)
	return model.Reply{Calls: []model.Call{{Name: tool, Arguments: string(arguments)}}}
}

func TestEveryHarnessPublishesOnceThoughTheRunnerIsKilledBeforeItHasTheAnswer(t *testing.T) {
	t.Parallel()
	for _, harness := range []string{native, catalog.ClaudeCode, catalog.Codex, catalog.OpenCode} {
		t.Run(harness, func(t *testing.T) {
			s := start(t, harness)
			s.Script("Publish", open("parley/fix", "Fix it"), comment(1, "Please review."), model.Reply{Text: "Done."})
			held := s.holdNextWrite(true)
			s.Send("Publish.")
			s.await(held)
			s.Crash()
			s.repo.Merge(1)
			_, _, err := s.bot.API.DeleteRepoBranch(s.repo.Owner, s.repo.Name, "parley/fix")
			require.NoError(t, err)

			held = s.holdNextWrite(true)
			s.Apply()
			s.await(held)
			assert.Contains(t, string(s.LastRequest().Body), "The call succeeded, with pull request #1")
			assert.Equal(t, []int64{1}, s.opened(), "it is reported while the turn runs")
			s.Crash()
			s.Apply()

			assert.True(t, s.Finished().Completed())
			results := s.results()
			require.Len(t, results, 2)
			assert.Regexp(t, `/pulls/1\nIt has been merged or closed`, results[0])
			assert.Regexp(t, `^Commented on #1: .*#issuecomment-\d+$`, results[1])
			assert.EqualValues(t, 2, s.writes.Load())
			assert.Len(t, s.repo.Comments(1, s.bot), 1)
		})
	}
}

func TestAWriteThatNeverArrivedIsReportedAsNotDone(t *testing.T) {
	s := start(t, native)
	s.Script("Publish", open("parley/fix", "Fix it"), open("parley/fix", "Fix it"), model.Reply{Text: "Done."})
	held := s.holdNextWrite(false)
	s.Send("Publish.")
	s.await(held)
	s.Crash()
	s.Apply()
	s.Finished()
	assert.Contains(t, s.results()[0], "did not take effect")
	assert.Contains(t, s.results()[1], "Opened pull request #1")
}

func TestTheNextTurnLearnsOfAPullRequestThatACancelledOneOpened(t *testing.T) {
	s := start(t, native)
	s.Script("Publish", open("parley/fix", "Fix it"))
	held := s.holdNextWrite(true)
	s.Send("Publish.")
	s.await(held)
	s.Want.Turns[0].Cancel = true
	s.Apply()
	s.Finished()

	s.Answer("Go on.")
	assert.Regexp(t, `did take effect.*pull request #1`, s.LastRequest().Prompt())
	assert.Equal(t, []int64{1}, s.opened())
	s.Answer("Again.")
	assert.Equal(t, "Again.", s.LastRequest().Prompt())
}

func TestAGatewaysErrorDoesNotHideAWrite(t *testing.T) {
	s := start(t, native)
	s.onWrite.Store(new(func(w http.ResponseWriter, _ *http.Request, forward func()) {
		forward()
		w.WriteHeader(http.StatusBadGateway)
	}))
	assert.Contains(t, s.run(open("parley/fix", "Fix it"))[0], "The call succeeded, with pull request #1")

	s.onWrite.Store(new(func(w http.ResponseWriter, _ *http.Request, _ func()) { w.WriteHeader(http.StatusBadGateway) }))
	results := s.run(comment(1, "Hello."), comment(1, "Hello."), comment(1, "Hello."))
	assert.Contains(t, results[0], "safe to repeat")
	assert.Contains(t, results[1], "Commented on #1")
	assert.Equal(t, results[1], results[2])
	assert.Len(t, s.repo.Comments(1, s.bot), 1)
}

func TestAnAgentEditsOnlyPullRequestsThatAnAgentOpenedAndASessionClaimsOnlyItsOwn(t *testing.T) {
	s := start(t, native)
	for _, branch := range []string{"parley/theirs", "parley/by-hand", "release"} {
		s.repo.Commit(branch, "other.txt", branch)
	}
	s.repo.PullRequest("parley/theirs", "Theirs", "<!-- parley:a.b -->")
	s.repo.As(s.bot).PullRequest("parley/by-hand", "By hand", "")
	withBase := func(base string) model.Reply {
		return calling(catalog.ToolOpenPullRequest, map[string]string{"head": "parley/fix", "base": base, "title": "T", "body": ""})
	}
	var calls []model.Reply
	var wanted []string
	for _, c := range []struct {
		call model.Reply
		want string
	}{
		{open("parley/theirs", "Mine"), "#1 is open for that branch, and is not yours"},
		{open("parley/by-hand", "Mine"), "#2 is open for that branch, and is not yours"},
		{open("release", "T"), "allows only parley/*"},
		{open("main", "T"), "the default branch"},
		{open("someone:parley/fix", "T"), "names of this repository's branches"},
		{open("parley/unpushed", "T"), "push it to that branch first"},
		{open("parley/fix", " "), "title is empty"},
		{open("parley/fix", strings.Repeat("é", 128)), "may have 255 bytes"},
		{withBase("missing"), "leave base out"},
		{comment(99, "Hello."), "no issue or pull request #99"},
		{comment(1, strings.Repeat("a", 60_001)), "may have 60000 bytes"},
		{open("parley/fix", "First"), "Opened pull request #3"},
		{withBase("release"), "another base"},
		{open("refs/heads/parley/fix", "Second"), "Updated pull request #3"},
	} {
		calls, wanted = append(calls, c.call), append(wanted, c.want)
	}
	for i, result := range s.run(calls...) {
		assert.Contains(t, result, wanted[i])
	}
	assert.Equal(t, []int64{3}, s.opened())

	// A fork and an import take the journal over in the same way.
	s.Want.SessionUID = "copy"
	assert.Empty(t, s.opened())
	assert.Contains(t, s.run(open("parley/fix", "Third"))[0], "Updated pull request #3")
	assert.Empty(t, s.opened())
	var titles []string
	for _, pull := range s.repo.PullRequests() {
		titles = append(titles, pull.Title)
	}
	assert.ElementsMatch(t, []string{"Theirs", "By hand", "Third"}, titles)
}

func TestPublishingIsHeldToTheRulesOfTheShell(t *testing.T) {
	s := start(t, native)
	for _, level := range []link.Permissions{link.ReadOnly, link.Edit} {
		s.Want.Permissions = level
		for _, result := range s.run(open("parley/fix", "T"), comment(1, "Hello.")) {
			assert.Contains(t, result, "is not permitted")
		}
	}
	s.Want.Permissions = link.Ask
	s.Script("Publish", open("parley/fix", "T"), model.Reply{Text: "Done."})
	s.Send("Publish.")
	request := s.Pending()
	assert.Zero(t, s.writes.Load())
	s.Decide(request, link.Approval{Allow: true})
	s.Finished()
	assert.Len(t, s.repo.PullRequests(), 1)

	s.Want.Binding.Git.Push = false
	s.Want.Binding.Identity.Generation++
	s.Answer("What can you do?")
	assert.Contains(t, s.LastRequest().Tools, catalog.ToolPostComment)
	assert.NotContains(t, s.LastRequest().Tools, catalog.ToolOpenPullRequest)
}
