// Package harnesstest runs a real CLI under a real runner and sandbox, against the scripted model.
package harnesstest

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/liveapi/view"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/sandbox/sandboxtest"
	"parley.dev/parley/test/model"
)

// patience only ends a test that has failed.
const patience = 3 * time.Minute

// Main is the TestMain of a package that calls Start. The cleanups run after its tests.
func Main(m *testing.M, cleanups ...func()) { sandboxtest.Main(m, cleanups...) }

// Session plays the manager and the pod. A test changes Want, which the next Send or Apply sends.
type Session struct {
	T     *testing.T
	Model *model.Server
	Box   *sandboxtest.Box
	Want  link.Desired
	// Programs comes first on the sandbox's PATH, and Keys is the runner's folder of keys.
	Programs, Keys string
	Attachments    *attachment.Store

	kind    catalog.Harness
	drivers map[string]driver.Driver
	skills  map[string]fs.FS
	files   *sandboxclient.Files
	url     string
	state   string
	runner  *runner.Runner
	stop    func()
}

// Start returns a session of the agent "coder", whose one provider and model are "primary". Whatever the
// CLI sends to any other host goes to a proxy that fails the test.
func Start(t *testing.T, kind string, d driver.Driver) *Session {
	s := &Session{
		T: t, Model: &model.Server{}, Programs: t.TempDir(), Keys: t.TempDir(), state: t.TempDir(), drivers: map[string]driver.Driver{kind: d},
	}
	s.kind, _ = catalog.Find(kind)
	s.Model.Add(model.Script{Lenient: true})
	server := httptest.NewServer(s.Model)
	t.Cleanup(func() {
		server.Close()
		for _, request := range s.Model.Requests("") {
			assert.Empty(t, request.Refused, "a strict provider refuses this history: %.200q", request.Lines())
		}
	})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s tried to reach %s", kind, r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	env := []string{
		"PATH=" + s.Programs + ":" + Installed(t) + ":" + filepath.Join(Installed(t), "packages", "codex", "codex-path") + ":" +
			os.Getenv("PATH"),
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"="+proxy.URL)
	}
	s.url = server.URL
	s.Box, s.files = sandboxtest.StartWithFiles(t, env...)
	s.Attachments = &attachment.Store{Dir: s.Box.Attachments}
	s.Want = link.Desired{Stamp: link.Stamp{Mode: link.Run}, SessionUID: "session", Binding: &link.Binding{
		Identity: link.Identity{Agent: "coder", UID: "uid", Generation: 1}, Instructions: "You are the coder.", Workspace: true,
		Providers: []link.Provider{s.Provider("primary")}, BreakerThreshold: 5, Harness: &link.Harness{Type: kind},
		Limits: conversation.Limits{ToolCalls: 200, Timeout: time.Hour}, ApprovalTimeout: time.Hour, CallerTimeout: time.Hour,
	}}
	t.Cleanup(s.Stop)
	return s
}

// Installed returns the folder that hack/harnesses.sh fills.
func Installed(t *testing.T) string {
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	dir, err = filepath.EvalSymlinks(filepath.Join(dir, "bin", "harnesses"))
	require.NoError(t, err, "run hack/harnesses.sh")
	return dir
}

// Provider returns one on the scripted model, whose model has its name.
func (s *Session) Provider(name string) link.Provider {
	return link.Provider{
		Name: name, Model: name, API: link.API(s.kind.APIs[0]), BaseURL: s.url + "/v1", Stream: true, StaleTimeout: time.Hour, MaxAttempts: 1,
	}
}

// State is the CLI's own folder.
func (s *Session) State() string {
	return filepath.Join(s.Box.Homes, s.Want.Binding.Identity.Agent, sandbox.StateFolder, s.kind.Binary)
}

// Skill gives the agent a skill, as from a ConfigMap. It must come before the first Apply.
func (s *Session) Skill(name, text string) {
	s.skills = map[string]fs.FS{name: fstest.MapFS{"SKILL.md": {Data: []byte(text)}}}
	s.Want.Binding.Toolkit.Skills = []link.SkillSource{{ConfigMap: name}}
}

// Script queues replies for the requests whose last user message has a text.
func (s *Session) Script(contains string, replies ...model.Reply) {
	s.Model.Add(model.Script{Contains: contains, Replies: replies})
}

// Stop ends the runner as SIGTERM does. The next Apply starts another.
func (s *Session) Stop() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Crash ends the runner with no chance to record anything more.
func (s *Session) Crash() {
	require.NoError(s.T, s.runner.Readable().Close())
	s.Stop()
}

// Apply sends what is wanted, and returns the first answer. Raise the binding's Generation to rebind.
func (s *Session) Apply() *link.Observed {
	if s.stop == nil {
		r := &runner.Runner{
			StateDir: s.state, Keys: os.DirFS(s.Keys), Sandbox: s.Box.Client, Files: s.files, Drivers: s.drivers, Skills: s.skills,
			Desired: new(latest.Value[*link.Desired]), Observed: new(latest.Value[*link.Observed]), Attachments: s.Attachments,
		}
		ctx, cancel := context.WithCancel(context.Background())
		ended := make(chan error)
		go func() { ended <- r.Run(ctx) }()
		s.runner, s.stop = r, func() {
			cancel()
			assert.NoError(s.T, <-ended)
		}
	}
	s.Want.Generation++
	var sent link.Desired
	data, err := json.Marshal(&s.Want)
	require.NoError(s.T, err)
	require.NoError(s.T, json.Unmarshal(data, &sent))
	s.runner.Desired.Set(&sent)
	return s.Await("an answer", func(o *link.Observed) bool { return o.Progress == nil || o.Problem != nil })
}

// Await returns the first report that answers the last Apply and meets a condition.
func (s *Session) Await(what string, condition func(*link.Observed) bool) *link.Observed {
	s.T.Helper()
	for deadline := time.After(patience); ; {
		observed, changed := s.runner.Observed.Get()
		if observed != nil && observed.Stamp == s.Want.Stamp && condition(observed) {
			return observed
		}
		select {
		case <-changed:
		case <-deadline:
			require.FailNow(s.T, "waited in vain for "+what, "%+v", observed)
		}
	}
}

// Eventually waits for a condition.
func (s *Session) Eventually(what string, condition func() bool) {
	s.T.Helper()
	require.Eventually(s.T, condition, patience, 10*time.Millisecond, what)
}

// Send adds a turn.
func (s *Session) Send(prompt string) {
	s.Want.Turns = append(s.Want.Turns, link.Turn{Name: fmt.Sprint("turn-", len(s.Want.Turns)+1), Prompt: prompt})
	s.Apply()
}

// Finished waits for the last turn to end.
func (s *Session) Finished() *live.Turn {
	s.T.Helper()
	name := s.Want.Turns[len(s.Want.Turns)-1].Name
	s.Await("the end of "+name, func(o *link.Observed) bool {
		require.Nil(s.T, o.Problem)
		return slices.ContainsFunc(o.Journal.Turns, func(turn link.TurnSummary) bool { return turn.Name == name && turn.Reason != "" })
	})
	turn, err := view.Turn(s.runner.Readable(), name)
	require.NoError(s.T, err)
	return turn
}

// Ask sends a turn and waits for it to end.
func (s *Session) Ask(prompt string) *live.Turn {
	s.T.Helper()
	s.Send(prompt)
	return s.Finished()
}

// Answer is Ask, for a turn that must complete.
func (s *Session) Answer(prompt string) *live.Turn {
	s.T.Helper()
	turn := s.Ask(prompt)
	require.True(s.T, turn.Completed(), "%s: %s", turn.StopReason, turn.Message)
	return turn
}

// LastRequest returns the last that the model was sent.
func (s *Session) LastRequest() *model.Request {
	requests := s.Model.Requests("")
	require.NotEmpty(s.T, requests)
	return &requests[len(requests)-1]
}

// Events returns those of the session's log that have one of some types.
func (s *Session) Events(types ...live.EventType) (events []*live.Event) {
	log := &view.Log{Journal: s.runner.Readable()}
	for page := (journal.Page{Last: 1}); page.Through < page.Last; {
		var err error
		page, err = log.Journal.Read(page.Through)
		require.NoError(s.T, err)
		for i := range page.Events {
			event, err := log.Event(&page.Events[i])
			require.NoError(s.T, err)
			if event != nil && slices.Contains(types, event.Type) {
				events = append(events, event)
			}
		}
	}
	return events
}
