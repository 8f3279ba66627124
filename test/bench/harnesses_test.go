package bench

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/runner/harness/claudecode"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/opencode"
	"parley.dev/parley/test/scenario"
)

var drivers = map[v1alpha1.HarnessType]driver.Driver{
	v1alpha1.HarnessClaudeCode: claudecode.Driver{}, v1alpha1.HarnessCodex: codex.Driver{}, v1alpha1.HarnessOpenCode: opencode.Driver{},
}

// direct is a CLI with the settings that Parley gives it, and with nothing between it and the scripted model.
type direct struct {
	b       *testing.B
	driver  driver.Driver
	program string
	env     []string
	run     driver.Run

	process *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
	reader  driver.Reader
	// cpuAtRequest is the CPU time that the process had used when the model last got a request.
	pid, cpuAtRequest atomic.Int64
}

func newDirect(b *testing.B, c *scenario.Case, harness v1alpha1.HarnessType, agent string) *direct {
	entry, _ := catalog.Find(string(harness))
	program, err := filepath.Abs("../../bin/harnesses/" + entry.Binary)
	require.NoError(b, err)
	d := &direct{b: b, driver: drivers[harness], program: program}
	// The server is also the proxy, so that the CLI reaches no other host.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.URL.IsAbs() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		d.cpuAtRequest.Store(int64(d.cpu()))
		cluster.Scripted.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	d.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.TempDir(), "HTTP_PROXY=" + server.URL, "HTTPS_PROXY=" + server.URL, "NO_PROXY=127.0.0.1",
	}
	d.run = driver.Run{
		State: b.TempDir(), Workspace: b.TempDir(), Endpoint: server.URL, Token: "token", Model: c.Provider(agent).Model,
		Instructions: "You are " + agent + ".", Unrestricted: true, Tools: catalog.WorkspaceTools(),
	}
	b.Cleanup(d.stop)
	return d
}

func (d *direct) start() {
	d.stop()
	run := d.run
	launch, err := d.driver.Launch(&run)
	require.NoError(d.b, err)
	for name, content := range launch.Files {
		path := filepath.Join(run.State, name)
		require.NoError(d.b, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(d.b, os.WriteFile(path, []byte(content), 0o644))
	}
	d.process = exec.CommandContext(d.b.Context(), d.program, launch.Args...)
	d.process.Dir, d.process.Env = run.Workspace, slices.Concat(d.env, launch.Env)
	d.input, err = d.process.StdinPipe()
	require.NoError(d.b, err)
	output, err := d.process.StdoutPipe()
	require.NoError(d.b, err)
	require.NoError(d.b, d.process.Start())
	d.pid.Store(int64(d.process.Process.Pid))
	d.output, d.reader = bufio.NewReader(output), d.driver.NewReader(&run)
}

func (d *direct) stop() {
	if d.process != nil {
		_, _ = d.input.Close(), d.process.Wait() // each CLI exits at the end of its input
		d.process = nil
	}
}

func (d *direct) write(data []byte) {
	_, err := d.input.Write(data)
	require.NoError(d.b, err)
}

// turn returns when the CLI has said that the turn is done.
func (d *direct) turn() {
	if resident, ok := d.reader.(driver.Resident); ok {
		d.write(resident.Prompt("Hello."))
	} else {
		d.write([]byte("Hello."))
		require.NoError(d.b, d.input.Close())
	}
	for {
		line, err := d.output.ReadBytes('\n')
		require.NoError(d.b, err)
		for _, event := range d.reader.Line(line) {
			require.Empty(d.b, event.Failure)
			switch {
			case event.Session != "":
				d.run.Resume = event.Session
			case event.Send != nil:
				d.write(event.Send)
			case event.Done:
				return
			}
		}
	}
}

// cpu returns the CPU time of the process's threads, without its children.
func (d *direct) cpu() time.Duration {
	// This is how clock_getcpuclockid(3) makes the id of a process's clock.
	var spent unix.Timespec
	if err := unix.ClockGettime(int32(^d.pid.Load()<<3|2), &spent); err != nil {
		d.b.Error(err)
	}
	return time.Duration(spent.Nano())
}

// BenchmarkLocalHarnessTurns compares a further turn through Parley with the same turn sent straight to a running CLI. The two take
// turns, so their conversations are equally long.
//
// Parley's clock starts before the client sends the patch or the post to the API server. It stops when a follower of the log has
// turn_finished, and for the second row when a watch has Completed in status. The floor's clock starts before the prompt is
// written to the CLI's standard input, and stops when the end of the turn has been read from its output.
func BenchmarkLocalHarnessTurns(b *testing.B) {
	const warmUp, turns, target = 5, 30, 40 * time.Millisecond
	// What follows the end of one turn must not count toward the next.
	settle := func() { <-time.After(200 * time.Millisecond) }
	c := start(b, local)
	for agent, harness := range []v1alpha1.HarnessType{v1alpha1.HarnessCodex, v1alpha1.HarnessOpenCode} {
		name := fmt.Sprint("a", agent)
		c.Agent(name, c.Harness(harness))
		s, d := expect(c, name).create(name), newDirect(b, c, harness, name)
		events := s.follow()
		d.start()
		d.turn()
		var finished, completed, posted, straight samples
		for range warmUp + turns {
			settle()
			began := time.Now()
			turn := s.send(1, "Hello.", "")
			s.completed(turn)
			completed = append(completed, time.Since(began))
			finished = append(finished, first(b, events, turn, live.TurnFinished).Sub(began))
			settle()
			straight = append(straight, timed(d.turn))
			settle()
			began = time.Now()
			turn, accepted := s.post("Hello.")
			posted = append(posted, first(b, events, turn, live.TurnFinished).Sub(began))
			s.completed(turn)
			accepted()
			settle()
			straight = append(straight, timed(d.turn))
		}
		d.stop()
		s.remove()

		f := floor{name: "straight", of: straight[2*warmUp:]}
		report(fmt.Sprintf("A further turn of %s: patch to its end at a follower", harness), finished[warmUp:], f, 0)
		report(fmt.Sprintf("A further turn of %s: patch to Completed in status", harness), completed[warmUp:], f, 0)
		report(fmt.Sprintf("A further turn of %s: post to its end at a follower", harness), posted[warmUp:], f, 0)
		for i, took := range []samples{finished, posted} {
			added, verdict := took[warmUp:].median()-f.of.median(), ""
			if harness == v1alpha1.HarnessCodex {
				verdict = short(target) + "\t" + met(added <= target)
			}
			how := []string{"in the spec", "posted"}[i]
			note(fmt.Sprintf("What Parley adds to a turn of %s that is %s", harness, how), short(added), "", verdict)
		}
	}
}

// BenchmarkLocalHarnessStarts measures, in the CLI's own CPU time, what a further turn costs if the CLI is started for it.
// The time until its model request bounds what staying up can save.
func BenchmarkLocalHarnessStarts(b *testing.B) {
	const turns = 5
	c := start(b, local)
	for agent, harness := range scenario.CLIs {
		name := fmt.Sprint("a", agent)
		c.Agent(name, c.Harness(harness))
		d := newDirect(b, c, harness, name)
		d.start()
		d.turn()
		var whole, starting, running samples
		for range turns {
			d.start()
			d.turn()
			whole, starting = append(whole, d.cpu()), append(starting, time.Duration(d.cpuAtRequest.Load()))
			if _, staysUp := d.reader.(driver.Resident); staysUp {
				before := d.cpu()
				d.turn()
				running = append(running, d.cpu()-before)
			}
		}
		d.stop()

		f := floor{name: "the turn with a start", of: whole}
		report(fmt.Sprintf("CPU of %s, from its start to its model request", harness), starting, f, 0)
		if len(running) > 0 {
			report(fmt.Sprintf("CPU of a turn of %s that is running", harness), running, f, 0)
		}
	}
}
