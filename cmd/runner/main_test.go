package main

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/manager/authority"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/test/model"
)

const (
	patience       = 30 * time.Second
	runnerVariable = "PARLEY_TEST_RUNNER"
)

// TestMain lets a second copy of the test binary be the program.
func TestMain(m *testing.M) {
	if os.Getenv(runnerVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func program(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), self, args...)
	command.Env = []string{runnerVariable + "=1", sandbox.AttachmentsVariable + "=" + t.TempDir()}
	return command
}

// launch starts the program, and sends it the desired state as a manager would.
func launch(t *testing.T, dir string, manager *authority.Authority, desired link.Desired) (*exec.Cmd, frame.Reader) {
	command := program(t, "-listen=127.0.0.1:0", "-state="+dir, "-keys="+dir,
		"-ca="+filepath.Join(dir, "ca"), "-token="+filepath.Join(dir, "token"))
	log, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	first, err := bufio.NewReader(log).ReadBytes('\n')
	require.NoError(t, err)
	var listening struct{ Address string }
	require.NoError(t, json.Unmarshal(first, &listening))
	require.Contains(t, listening.Address, "127.0.0.1:", string(first))

	conn, err := tls.Dial("tcp", listening.Address, &tls.Config{
		InsecureSkipVerify: true, Certificates: []tls.Certificate{manager.Client}, NextProtos: []string{link.Protocol},
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	reports := frame.NewReader(conn, 0)
	hello, err := frame.Read[link.Hello](reports)
	require.NoError(t, err)
	require.Equal(t, "token", hello.Token)
	require.NoError(t, frame.Write(conn, desired))
	return command, reports
}

func TestTurnOutlivesSignalsToItsRunner(t *testing.T) {
	dir, scripted := t.TempDir(), &model.Server{}
	server := httptest.NewServer(scripted)
	t.Cleanup(server.Close)
	scripted.Add(model.Script{Replies: []model.Reply{{Text: "held", Gate: "never"}, {Text: "held", Gate: "never"}, {Text: "The answer."}}})
	files, err := authority.Generate(time.Now())
	require.NoError(t, err)
	manager, err := authority.Parse(files, time.Now())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca"), files.CA, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("token"), 0o600))
	desired := link.Desired{
		Stamp: link.Stamp{Generation: 1, Mode: link.Run}, SessionUID: "session", Turns: []link.Turn{{Name: "one", Prompt: "Hello."}},
		Binding: &link.Binding{Identity: link.Identity{Agent: "coder", UID: "uid"}, Providers: []link.Provider{{
			Name: "scripted", Model: "m", API: link.ChatCompletions,
			BaseURL: server.URL + "/v1", Stream: true, StaleTimeout: time.Hour, MaxAttempts: 1,
		}}},
	}

	for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		command, _ := launch(t, dir, manager, desired)
		require.Eventually(t, func() bool { return len(scripted.Requests("")) > i }, patience, time.Millisecond)
		require.NoError(t, command.Process.Signal(signal))
		assert.Equal(t, signal == syscall.SIGTERM, command.Wait() == nil)
		desired.Turns = nil
	}

	command, reports := launch(t, dir, manager, desired)
	var turn link.TurnSummary
	for turn.Reason == "" {
		observed, err := frame.Read[link.Observed](reports)
		require.NoError(t, err)
		require.Nil(t, observed.Problem)
		turn = observed.Journal.Turns[0]
	}
	assert.Equal(t, conversation.Done, turn.Reason)
	assert.Equal(t, "The answer.", turn.Output)
	require.NoError(t, command.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, command.Wait())
}

func TestMissingFlagsAreNamed(t *testing.T) {
	out, err := program(t).CombinedOutput()
	assert.EqualError(t, err, "exit status 1")
	assert.Contains(t, string(out), "-listen, -keys, -state, -ca and -token are required")
}
