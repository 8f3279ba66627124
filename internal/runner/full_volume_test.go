package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/smallvolume"
)

// onFullVolume returns a session whose journal is on a volume that a turn has filled with the file "big".
func onFullVolume(t *testing.T, dir string, reserve int64) *session {
	s := newSessionAlone(t).withWorkspace()
	s.state, s.reserve = dir, reserve
	s.apply()
	s.script("fill", model.Bash("cat /dev/zero > "+dir+"/big"))
	require.Equal(t, conversation.Done, s.run("fill").Reason)
	return s
}

// sendNoisy sends a turn that takes any space that is free, and then prints more than any share of the reserve.
func (s *session) sendNoisy(name string) {
	noise := model.Bash("cat /dev/zero >> " + s.state + "/big; head -c 22500 /dev/urandom | base64")
	s.script(name, slices.Repeat([]model.Reply{noise}, 24)...)
	s.want.Turns = nil
	s.send(name)
}

func TestAfterManyTurnsOnAFullVolumeOneCanBeCancelledOneSuspendedAndOneCleansUp(t *testing.T) {
	smallvolume.Run(t, 16<<20, func(dir string) {
		s := onFullVolume(t, dir, 2<<20)
		for i := range 40 {
			name := fmt.Sprintf("noisy-%02d", i)
			s.sendNoisy(name)
			require.Contains(t, s.finished(name).Message, "no more room for this turn", name)
		}

		s.script("endless", model.Bash("echo > started; sleep 1000"))
		s.send("endless")
		s.eventually("the command", func() bool { return s.workspaceFile("started") != "" })
		s.cancel("endless")
		assert.Equal(t, conversation.Cancelled, s.finished("endless").Reason)

		s.script("clean", model.Bash("echo > waiting; until [ -e go ]; do sleep 0.01; done"), model.Bash("rm "+dir+"/big && echo freed"))
		s.send("clean")
		s.eventually("the command", func() bool { return s.workspaceFile("waiting") != "" })
		s.want.Mode = link.Pause
		s.apply()
		require.NoError(t, os.WriteFile(filepath.Join(s.box.Workspace, "go"), nil, 0o600))
		assert.True(t, s.quiet().VolumeFull)
		s.stop()
		smallvolume.Fill(t, dir)

		s.want.Mode = link.Run
		s.apply()
		assert.Equal(t, "freed\n", s.finished("clean").Output)
		assert.False(t, s.quiet().VolumeFull)
	})
}

func TestASessionWhoseReserveIsSpentStallsBetweenTurnsAndStillServesAShell(t *testing.T) {
	smallvolume.Run(t, 16<<20, func(dir string) {
		s := onFullVolume(t, dir, 192<<10)
		var last string
		var stall *link.Observed
		for i := 0; stall == nil || stall.Problem == nil; i++ {
			last = fmt.Sprintf("noisy-%03d", i)
			s.sendNoisy(last)
			stall = s.await("an end or a stall", func(o *link.Observed) bool { return o.Problem != nil || turnOf(o.Journal, last).Reason != "" })
		}
		assert.Equal(t, link.JournalUnavailable, stall.Problem.Reason)
		assert.Contains(t, stall.Problem.Message, "kubectl parley shell")
		assert.False(t, stall.Busy, "so it can be suspended")
		assert.Zero(t, turnOf(stall.Journal, last).StartedAt)
		s.cancel(last)
		assert.Equal(t, conversation.Cancelled, s.finished(last).Reason)

		// A shell needs a readable journal, and the environment that a new pod lacks until it has bound its agent.
		s.stop()
		smallvolume.Fill(t, dir)
		environment := filepath.Join(filepath.Dir(s.box.Workspace), sandbox.EnvironmentName)
		require.NoError(t, os.Remove(environment))
		s.want.Turns = nil
		s.send("waiting")
		stall = s.await("the stall", func(o *link.Observed) bool { return o.Problem != nil })
		assert.Empty(t, turnOf(stall.Journal, "waiting").Name, "it waits in the inbox")
		s.eventually("the shell's environment", func() bool { _, err := os.Stat(environment); return err == nil })
		assert.NotNil(t, s.runner.Readable())

		require.NoError(t, os.Remove(filepath.Join(dir, "big")))
		assert.Equal(t, conversation.Done, s.finished("waiting").Reason)
	})
}
