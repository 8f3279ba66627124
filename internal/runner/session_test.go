package runner

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/netproxy"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/sandbox/sandboxtest"
	"parley.dev/parley/test/model"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// never is a gate that no test opens.
const never = "never"

// What the model is told of a call that was interrupted, and of one that never started.
const (
	resultLost = "Error: this call had started, but the turn ended before its result was recorded, so its outcome is unknown. " +
		"Check what it did before you repeat it."
	outcomeUnknown = "Error: the runner stopped while this call was running, so its outcome is unknown. " +
		"It was not run again: check what it did before you repeat it."
	notRun = "Error: this call was not run, because the turn ended first."
)

// session plays the manager and the pod around a real runner. A test changes want and calls apply.
type session struct {
	t           *testing.T
	model       *model.Server
	url         string
	state, keys string
	attachments string
	drivers     map[string]driver.Driver
	reserve     int64
	box         *sandboxtest.Box
	files       *sandboxclient.Files
	proxy       *netproxy.Proxy
	want        link.Desired

	runner *Runner
	// stop ends the runner as SIGTERM does, and is nil while there is none.
	stop func()
}

// newSession returns a session of the agent "first", whose one provider is "primary". The runner
// starts with the first apply.
func newSession(t *testing.T) *session {
	t.Parallel()
	return newSessionAlone(t)
}

func newSessionAlone(t *testing.T) *session {
	s := &session{t: t, model: &model.Server{}, state: t.TempDir(), keys: t.TempDir(), attachments: t.TempDir()}
	server := httptest.NewServer(s.model)
	t.Cleanup(server.Close)
	s.url = server.URL
	s.want = link.Desired{Stamp: link.Stamp{Mode: link.Run}, SessionUID: "session", Binding: s.agent("first", "primary")}
	t.Cleanup(s.checkPromises)
	return s
}

func newWorkspaceSession(t *testing.T) *session { return newSession(t).withWorkspace() }

func (s *session) withWorkspace(env ...string) *session {
	s.box = sandboxtest.Start(s.t, env...)
	s.want.Binding.Workspace = true
	return s
}

// agent returns a binding in which each provider's model has the provider's name.
func (s *session) agent(name string, providers ...string) *link.Binding {
	b := &link.Binding{
		Identity: link.Identity{Agent: name, UID: name + "-uid", Generation: 1}, Instructions: "You are " + name + ".",
		BreakerThreshold: 5, Workspace: s.box != nil, Limits: conversation.Limits{ToolCalls: 200, Timeout: time.Hour},
	}
	for _, p := range providers {
		b.Providers = append(b.Providers, link.Provider{
			Name: p, Model: p, API: link.ChatCompletions, BaseURL: s.url + "/v1", Stream: true, StaleTimeout: time.Hour, MaxAttempts: 1,
		})
	}
	return b
}

func (s *session) start() {
	r := &Runner{
		StateDir: s.state, ReserveBytes: s.reserve, Keys: os.DirFS(s.keys), Attachments: &attachment.Store{Dir: s.attachments},
		Drivers: s.drivers, Desired: new(latest.Value[*link.Desired]), Observed: new(latest.Value[*link.Observed]),
	}
	if s.box != nil {
		r.Sandbox, r.Files, r.Proxy = s.box.Client, s.files, s.proxy
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- r.Run(ctx) }()
	s.runner, s.stop = r, func() {
		cancel()
		assert.NoError(s.t, <-ended)
		s.stop = nil
	}
}

// crash ends the runner with no chance to record anything more.
func (s *session) crash() {
	require.NoError(s.t, s.runner.journal.Close())
	s.stop()
}

// apply sends what is wanted, to a new runner if there is none, and returns the first answer.
func (s *session) apply() *link.Observed {
	s.t.Helper()
	if s.stop == nil {
		s.start()
	}
	s.want.Generation++
	desired := s.want
	desired.Turns = slices.Clone(desired.Turns)
	if desired.Binding != nil {
		desired.Binding = new(*desired.Binding)
		desired.Binding.Providers = slices.Clone(desired.Binding.Providers)
	}
	s.runner.Desired.Set(&desired)
	return s.await("an answer", func(o *link.Observed) bool {
		if o.Progress == nil || o.Problem != nil || o.Progress.Reason == link.Cloning {
			return true
		}
		// A binding that has its sandbox is moments away.
		return s.box != nil && !connected(s.box)
	})
}

func connected(box *sandboxtest.Box) bool {
	is, _ := box.Connected()
	return is
}

// await returns the first report that answers the last apply and meets the condition.
func (s *session) await(what string, condition func(*link.Observed) bool) *link.Observed {
	s.t.Helper()
	deadline := time.After(sandboxtest.Patience)
	for {
		observed, changed := s.runner.Observed.Get()
		if observed != nil && observed.Stamp == s.want.Stamp && condition(observed) {
			return observed
		}
		select {
		case <-changed:
		case <-deadline:
			require.FailNow(s.t, "waited in vain for "+what, "%#v", observed)
		}
	}
}

func (s *session) eventually(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, sandboxtest.Patience, sandboxtest.Tick, what)
}

func (s *session) quiet() *link.Summary {
	s.t.Helper()
	return s.await("quiet", func(o *link.Observed) bool { return !o.Busy }).Journal
}

// send adds turns whose prompts are their names.
func (s *session) send(names ...string) *link.Observed {
	s.t.Helper()
	for _, name := range names {
		s.want.Turns = append(s.want.Turns, link.Turn{Name: name, Prompt: name})
	}
	return s.apply()
}

func (s *session) cancel(name string) {
	s.t.Helper()
	s.want.Turns = append(slices.DeleteFunc(s.want.Turns, func(turn link.Turn) bool {
		return turn.Name == name
	}), link.Turn{Name: name, Cancel: true})
	s.apply()
}

func (s *session) finished(name string) link.TurnSummary {
	s.t.Helper()
	return turnOf(s.await("the end of turn "+name, func(o *link.Observed) bool { return turnOf(o.Journal, name).Reason != "" }).Journal, name)
}

func (s *session) run(name string) link.TurnSummary {
	s.t.Helper()
	s.send(name)
	return s.finished(name)
}

// nextTurnWorks sends a turn that no script matches.
func (s *session) nextTurnWorks() {
	s.t.Helper()
	turn := s.run("next")
	assert.Equal(s.t, conversation.Done, turn.Reason, turn.Message)
	assert.Contains(s.t, turn.Output, "You said: next")
}

// script queues replies for the turn with that prompt.
func (s *session) script(prompt string, replies ...model.Reply) {
	s.model.Add(model.Script{Contains: prompt, Replies: replies})
}

// streaming waits until a turn has received the text of a reply that has not ended.
func (s *session) streaming(name, text string) {
	s.t.Helper()
	s.eventually("the streamed text", func() (arrived bool) {
		s.runner.journal.View(func(state *journal.State) { arrived = state.Turn(name).Streamed() == text })
		return arrived
	})
}

func (s *session) prompts() []string {
	var prompts []string
	for _, request := range s.model.Requests("") {
		prompts = append(prompts, request.Prompt())
	}
	return prompts
}

func (s *session) lastRequest() *model.Request {
	s.t.Helper()
	requests := s.model.Requests("")
	require.NotEmpty(s.t, requests)
	return &requests[len(requests)-1]
}

// results returns the tools' results in the last request.
func (s *session) results() []string {
	var results []string
	for _, message := range s.lastRequest().Messages {
		if message.Role == "tool" {
			results = append(results, message.Text)
		}
	}
	return results
}

func (s *session) workspaceFile(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.box.Workspace, name))
	return string(data)
}

func (s *session) mountKey(key *link.Mounted, value string) {
	path := filepath.Join(s.keys, key.Path())
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path+".new", []byte(value), 0o600))
	require.NoError(s.t, os.Rename(path+".new", path))
}

func secret(name string) *link.Mounted {
	return &link.Mounted{Field: "apiKeySecretRef", Kind: "Secret", Object: name, Key: "key"}
}

func turnOf(summary *link.Summary, name string) link.TurnSummary {
	if summary != nil {
		if at := slices.IndexFunc(summary.Turns, func(turn link.TurnSummary) bool { return turn.Name == name }); at >= 0 {
			return summary.Turns[at]
		}
	}
	return link.TurnSummary{}
}

func noticesOf(summary *link.Summary) []string {
	var reasons []string
	for _, notice := range summary.Notices {
		reasons = append(reasons, notice.Reason)
	}
	return reasons
}

// checkPromises ends every test: the model refused no request, a turn starts once and has nothing
// after its final event, and each call of a finished turn was started at most once and has one result.
func (s *session) checkPromises() {
	if s.stop != nil {
		s.stop()
	}
	for _, request := range s.model.Requests("") {
		assert.Empty(s.t, request.Refused)
	}
	if s.runner.unreadable != nil {
		return
	}
	j, err := journal.Open(s.state, 0)
	require.NoError(s.t, err)
	defer j.Close()
	started, finished, ran, unanswered := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, e := range eventsOf(s.t, j) {
		assert.False(s.t, finished[e.Turn], "event %d follows the end of turn %s", e.Seq, e.Turn)
		switch body := e.Body.(type) {
		case *journal.TurnStarted:
			assert.False(s.t, started[e.Turn], "turn %s started twice", e.Turn)
			started[e.Turn] = true
		case *journal.Replied:
			for _, call := range body.Message.Calls {
				unanswered[call.ID] = e.Turn
			}
		case *journal.ToolStarted:
			assert.False(s.t, ran[body.CallID], "a call of turn %s started twice", e.Turn)
			ran[body.CallID] = true
		case *journal.ToolFinished:
			assert.Contains(s.t, unanswered, body.CallID)
			delete(unanswered, body.CallID)
		case *journal.TurnFinished:
			finished[e.Turn] = true
		}
	}
	for _, turn := range unanswered {
		assert.False(s.t, finished[turn], "turn %s left a call with no result", turn)
	}
}

func eventsOf(t require.TestingT, j *journal.Journal) (events []journal.Event) {
	for after := int64(0); ; {
		page, err := j.Read(after)
		require.NoError(t, err)
		events, after = append(events, page.Events...), page.Through
		if after == page.Last {
			return events
		}
	}
}
