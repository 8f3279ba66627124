package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/test/smallvolume"
)

// recordCommand records what a turn does for one command.
func recordCommand(j *Journal, turn, output string) error {
	id := fmt.Sprint("call", j.state.Seq)
	reply := conversation.Message{Role: conversation.Assistant, Calls: []conversation.ToolCall{{ID: id, Name: "bash", Arguments: "{}"}}}
	for _, body := range []Body{&Replied{Message: reply}, &ToolStarted{CallID: id}, &ToolFinished{CallID: id, Output: output}} {
		if err := j.Append(For(turn, body)...); err != nil {
			return err
		}
	}
	return nil
}

// drainReserve runs turns that print until they are refused, and counts those that start. Each of them fills the volume again,
// has room for a command that would clean up, and can be ended.
func drainReserve(t *testing.T, dir string, reserveBytes int64, output string) (turns int) {
	j, err := Open(dir, reserveBytes)
	require.NoError(t, err)
	defer j.Close()
	require.Nil(t, j.FullVolume())
	smallvolume.Fill(t, dir)
	for ; ; turns++ {
		name := fmt.Sprint("turn-", turns)
		err = j.Append(For(name, &TurnAccepted{Prompt: noise(200)})...)
		if err == nil {
			err = j.Append(For(name, &TurnStarted{Agent: "a"})...)
		}
		if err != nil {
			break
		}
		smallvolume.Fill(t, dir)
		require.NoError(t, recordCommand(j, name, noise(2000)), "turn %d has no room to clean up", turns)
		for err == nil {
			err = recordCommand(j, name, output)
		}
		require.ErrorIs(t, err, ErrVolumeFull)
		require.NoError(t, j.Update(func(state *State) []Event {
			ending := state.Turn(name).Ending(conversation.Stop(conversation.RuntimeError, "%s", noise(300)))
			return append(For(name, &Warning{Message: noise(250)}), ending...)
		}), "turn %d cannot end", turns)
		smallvolume.Fill(t, dir)
	}
	require.ErrorIs(t, err, ErrVolumeFull)
	t.Logf("a reserve of %d MiB lasted %d turns that print %d bytes at a time", reserveBytes>>20, turns, len(output))

	for i := range 20 {
		cancelled := For(fmt.Sprint("cancelled-", i), &TurnAccepted{Prompt: noise(200)}, &TurnFinished{Reason: conversation.Cancelled})
		require.NoError(t, j.Append(cancelled...), "the turns that wait can still be cancelled")
	}
	require.NoError(t, os.Remove(filepath.Join(dir, "big")))
	assert.Nil(t, j.FullVolume())
	assert.Equal(t, reserveBytes, j.reserve.held())
	return turns
}

func TestTheSmallestReserveLastsForManyTurnsWithLargeResults(t *testing.T) {
	smallvolume.Run(t, 16<<20, func(dir string) { assert.GreaterOrEqual(t, drainReserve(t, dir, 2<<20, noise(30_000)), 150) })
}

func TestTheSmallestReserveLastsForManyTurnsThatSpendAllTheirShare(t *testing.T) {
	smallvolume.Run(t, 16<<20, func(dir string) { assert.GreaterOrEqual(t, drainReserve(t, dir, 2<<20, noise(1000)), 50) })
}
