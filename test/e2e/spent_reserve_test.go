package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestAShellCleansUpWhenTheJournalsReserveIsSpent(t *testing.T) {
	c := suite.Parallel(t)
	s := sessionOnSmallVolume(c)
	s.Ask("run: cat /dev/zero > big")
	s.Edit(scenario.Suspend(true))
	s.AwaitPhase(v1alpha1.SessionSuspended)
	// This leaves the reserve as hundreds of turns would.
	c.MustKubectl("", "exec", "holder", "--", "sh", "-ec", "cd /data/state; truncate -s 100K reserve; cat /dev/zero > filler || :")

	s.Edit(scenario.Suspend(false))
	waiting := s.Send("run: echo back")
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonJournalUnavailable), "kubectl parley shell")
	// A read is refused at once if the sandbox of a stalled session has yet to start.
	c.Until("the shell", func() bool {
		_, status := inShell(s, "", "--", "rm", "big")
		return status == 0
	})
	assert.Equal(t, "back\n", s.Completed(waiting).Output)
}
