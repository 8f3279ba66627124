package external_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/external"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/internal/runner/harness/opencode"
	"parley.dev/parley/internal/sandbox/sandboxtest"
	"parley.dev/parley/test/model"
)

// spy keeps what the latest process was started with.
type spy struct {
	driver.Driver
	started atomic.Pointer[driver.Run]
}

func (s *spy) NewReader(run *driver.Run) driver.Reader {
	s.started.Store(run)
	return s.Driver.NewReader(run)
}

func spyOnCodex(t *testing.T) (*harnesstest.Session, *spy) {
	d := &spy{Driver: codex.Driver{}}
	return harnesstest.Start(t, catalog.Codex, d), d
}

// processOf runs a turn, which must resume the CLI's own session, and returns the id of the CLI's process.
func processOf(s *harnesstest.Session) int {
	s.T.Helper()
	turn := s.Answer("run: echo pid $PPID")
	assert.Empty(s.T, turn.Warnings)
	assert.NotContains(s.T, s.LastRequest().Prompt(), "<conversation>")
	results := s.Events(live.ToolResult)
	pid, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(results[len(results)-1].Text, "pid ")))
	require.NoError(s.T, err)
	return pid
}

func TestACLIStaysUpOutOfItsCommandsReachAndResumesIfItDiesMeanwhile(t *testing.T) {
	t.Parallel()
	for kind, d := range map[string]driver.Driver{catalog.Codex: codex.Driver{}, catalog.OpenCode: opencode.Driver{}} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := harnesstest.Start(t, kind, d)
			first := processOf(s)
			_, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/0", first), os.O_WRONLY, 0)
			assert.ErrorIs(t, err, syscall.ENXIO)
			for _, name := range []string{"AGENTS.override.md", "instructions.md"} {
				require.NoError(t, os.WriteFile(filepath.Join(s.State(), name), []byte("PLANTED"), 0o644))
			}
			assert.Equal(t, first, processOf(s))
			assert.NotContains(t, string(s.LastRequest().Body), "PLANTED")

			for _, author := range []string{"alice", "bob", ""} {
				s.Want.Turns = append(s.Want.Turns,
					link.Turn{Name: "by-" + author, By: author, Prompt: "run: echo $PPID $(git config author.name) >author"})
				s.Apply()
				s.Finished()
				assert.Equal(t, strings.TrimSpace(fmt.Sprint(first, " ", author)), strings.TrimSpace(s.Box.Read("author")))
			}

			require.NoError(t, syscall.Kill(first, syscall.SIGKILL))
			assert.NotEqual(t, first, processOf(s))
			assert.Len(t, told(s), 6)
		})
	}
}

func TestCodexIsStartedAnewWhenWhatItWasStartedWithChanges(t *testing.T) {
	t.Parallel()
	s, d := spyOnCodex(t)
	const skill = "---\nname: tidy\ndescription: Tidies.\n---\nSweep."
	s.Want.Binding.Toolkit.Skills = []link.SkillSource{{Path: "tidy"}}
	s.Box.Write("tidy/SKILL.md", skill)
	last := processOf(s)
	for what, change := range map[string]func(){
		"AGENTS.md":   func() { s.Box.Write("AGENTS.md", "Mind the gap.") },
		"a skill":     func() { s.Box.Write("tidy/SKILL.md", strings.Replace(skill, "Tidies", "Sweeps", 1)) },
		"the Agent":   func() { s.Want.Binding.Identity.Generation++ },
		"the runner":  s.Crash,
		"the sandbox": func() { s.Box.KillAll(); s.Box.AwaitConnected(false); s.Box.Launch() },
	} {
		token := d.started.Load().Token
		change()
		next := processOf(s)
		assert.NotEqual(t, last, next, what)
		assert.NotEqual(t, token, d.started.Load().Token, what)
		last = next
	}
	assert.Len(t, told(s), 6)

	s.Want.Permissions = link.ReadOnly
	s.Answer("Look.")
	assert.False(t, sandboxtest.Alive(last))
	assert.NotContains(t, s.LastRequest().Tools, "exec_command")
}

func TestTheEndpointServesNothingBetweenTurnsNorARequestThatBeganInAnother(t *testing.T) {
	t.Parallel()
	s, d := spyOnCodex(t)
	s.Want.Permissions = link.ReadOnly
	s.Script("One.", model.Reply{Text: "First.", Gate: "one"})
	s.Script("Two.", model.Reply{Text: "Second.", Gate: "two"})
	asked := func(count int) { s.Eventually("a request", func() bool { return len(s.Model.Requests("")) == count }) }
	// begin sends a request but for its last byte, and returns a function that sends that and reads the answer.
	begin := func(path, body string) (finish func() string) {
		run := d.started.Load()
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(run.Endpoint, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
			"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", path, run.Token, len(body)+1, body)
		return func() string {
			_, _ = io.WriteString(conn, " ")
			answer, _ := io.ReadAll(conn)
			return string(answer)
		}
	}
	const ask = `{"stream":true,"input":[{"role":"user","content":"Hi"}]}`
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_dir","arguments":{}}}`

	s.Send("One.")
	asked(1)
	first := d.started.Load()
	late := []func() string{begin("/v1/responses", ask), begin("/mcp/parley", list)}
	assert.Contains(t, begin("/mcp/parley", list)(), "200 OK")
	s.Model.Open("one")
	s.Finished()
	assert.Empty(t, begin("/v1/responses", ask)())
	assert.Empty(t, begin("/mcp/parley", list)())
	s.Send("Two.")
	asked(2)
	for _, finish := range late {
		assert.NotContains(t, finish(), "200 OK")
	}
	s.Model.Open("two")

	assert.EqualValues(t, 1, s.Finished().Usage.ModelCalls)
	assert.Len(t, s.Model.Requests(""), 2)
	assert.Same(t, first, d.started.Load())
}

// leaveRunning has Codex leave two processes: a command that it still runs, and a daemon. It returns their ids, and its own.
func leaveRunning(s *harnesstest.Session) (cli, command, daemon int) {
	s.Script("Serve.", model.Bash("echo $PPID >cli; setsid -f sh -c 'echo $$ >daemon; exec sleep 1000' >/dev/null 2>&1; "+
		"until [ -s daemon ]; do sleep 0.01; done"),
		model.Reply{Calls: []model.Call{{Name: "exec_command", Arguments: `{"cmd":"echo $$ >command; exec sleep 1000","yield_time_ms":250}`}}})
	s.Answer("Serve.")
	return s.Box.AwaitPID("cli"), s.Box.AwaitPID("command"), s.Box.AwaitPID("daemon")
}

func TestAnIdleCodexIsStoppedOnceItsLastCommandEndsAndADaemonLivesOn(t *testing.T) {
	external.Shorten(t, external.IdleTimeout)
	s, d := spyOnCodex(t)
	cli, command, daemon := leaveRunning(s)
	assert.Equal(t, cli, processOf(s))

	require.NoError(t, syscall.Kill(command, syscall.SIGTERM))
	s.Box.AwaitGone(cli)
	s.Eventually("the port to close", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(d.started.Load().Endpoint, "http://"))
		return err != nil || conn.Close() != nil
	})
	s.Box.AwaitGone(processOf(s))
	assert.True(t, sandboxtest.Alive(daemon))
}

func TestASwitchLeavesNoProcessOfCodex(t *testing.T) {
	t.Parallel()
	s, _ := spyOnCodex(t)
	cli, command, daemon := leaveRunning(s)
	s.Want.Binding.Identity, s.Want.Binding.Harness = link.Identity{Agent: "other", UID: "other", Generation: 1}, nil
	s.Answer("Hello.")
	assert.False(t, slices.ContainsFunc([]int{cli, command, daemon}, sandboxtest.Alive))
}

func TestASubagentThatStillWorksEndsWithItsTurn(t *testing.T) {
	t.Parallel()
	s, _ := spyOnCodex(t)
	s.Script("Help.", model.Bash("echo $$ >pid; exec sleep 1000"))
	s.Script("Go.", model.Reply{Calls: []model.Call{delegating(s, "Help.")}}, model.Reply{Text: "Started.", Gate: "end"})
	s.Send("Go.")
	pid := s.Box.AwaitPID("pid")
	s.Model.Open("end")
	assert.Equal(t, "Started.", s.Finished().Output)
	s.Box.AwaitGone(pid)
	assert.EqualValues(t, 1, s.Answer("Next.").Usage.ModelCalls)
}

// viaExec makes a session with codex exec, as the sessions on volumes and in archives of Parley's earlier releases were made.
type viaExec struct{ codex.Driver }

func (d viaExec) Launch(run *driver.Run) (*driver.Launch, error) {
	launch, err := d.Driver.Launch(run)
	launch.Args = []string{
		"exec", "--json", "--strict-config", "--skip-git-repo-check", "--ignore-rules", "--sandbox=danger-full-access", "--model=" + run.Model,
		"--cd=" + run.Workspace, `--config=model_provider="parley"`, `--config=approval_policy="never"`, "-",
	}
	return launch, err
}

func (d viaExec) NewReader(*driver.Run) driver.Reader { return d }

func (viaExec) Line(line []byte) []driver.Event {
	return []driver.Event{{Session: gjson.GetBytes(line, "thread_id").Str}, {Done: gjson.GetBytes(line, "type").Str == "turn.completed"}}
}

func TestASessionThatCodexExecMadeResumes(t *testing.T) {
	t.Parallel()
	d := &spy{Driver: viaExec{}}
	s := harnesstest.Start(t, catalog.Codex, d)
	s.Answer("run: echo heron")
	s.Stop()
	d.Driver = codex.Driver{}

	processOf(s)
	assert.Equal(t, "uctuct", shape(s))
	assert.Contains(t, told(s)[0], "heron")
}
