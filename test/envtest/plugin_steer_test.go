package envtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
)

func TestPluginSteersATurnAndLeavesItRunningOnATimeout(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	deleting := p.Held("Deleting.")
	deleting.Calls = model.Bash("rm note").Calls
	p.Script("a", model.Bash("echo kept > note"), deleting, model.Reply{Text: "Nothing was deleted."}, model.Reply{Text: "Alone."})
	long := p.start("run", "a", "Tidy up.", "--name", "s", "--turn", "long", "--stream")
	s := p.sessionNamed("s")
	p.Until("the second model call", func() bool { return len(p.Prompts("a")) == 2 })

	gaveUp := p.fails(124, "send", "s", "--steer", "Stop.", "--turn", "stop", "--timeout", "2s")
	assert.Contains(t, gaveUp, `neither steer "stop" nor turn "long" was cancelled`)
	steer := p.start("send", "s", "--steer", "Stop.", "--turn", "stop")
	steer.prints(&steer.stderr, `Waiting to join turn "long"`)
	p.Release("Deleting.")
	assert.Equal(t, "Nothing was deleted.\n", steer.exits(0).stdout.String())
	assert.Contains(t, steer.stderr.String(), `The steer joined turn "long".`)
	assert.Equal(t, 1, strings.Count(steer.stderr.String(), "✓ "))
	assert.Contains(t, long.exits(0).stderr.String(), "↪ Stop.")

	logs := p.ok("logs", "s")
	assert.Equal(t, []int{1, 1}, []int{strings.Count(logs, "Stop."), strings.Count(logs, "✓ ")}, logs)
	assert.Contains(t, p.ok("transcript", "s"), "## user (long), steer stop, by `"+ownUserName(p.Case)+"`\n\nStop.\n")
	assert.Equal(t, 1, strings.Count(p.ok("diff", "s"), "+kept"))
	assert.Equal(t, p.ok("diff", "s"), p.ok("diff", "s", "stop"))

	alone := p.start("send", "s", "--steer", "Anyone?").exits(0)
	assert.Equal(t, "Alone.\n", alone.stdout.String())
	assert.Contains(t, alone.stderr.String(), "runs as a turn of its own")
	s.AwaitPhase(v1alpha1.SessionIdle)
}

func TestChatSteersAllowsForTheSessionAndCancelsOnce(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", asksFirst)
	p.Script("a", model.Bash("echo again"), model.Bash("echo again"), model.Bash("rm -r ."), p.Held("Changing course"))
	term := p.inTerminal("parley chat a --name s")
	term.enter("Go.")
	term.shows("s for the session")
	term.enter("s")
	term.shows("● bash rm -r .")
	term.shows("Allow this bash call?")
	assert.Equal(t, 1, strings.Count(term.text(), "Allowed for the session by "+ownUserName(p.Case)))

	term.keys("Not that.", "C-s")
	term.shows("Changing course")
	term.shows("Enter queues behind this turn · Ctrl-S or /steer steers it now")
	term.keys("Afterwards.", "Enter", "C-c")
	term.showsTurns(1)
	assert.Equal(t, 1, strings.Count(term.text(), "Not that."))
	assert.Contains(t, term.text(), "↪ Not that.")
	assert.Equal(t, 1, strings.Count(term.text(), "✗ Cancelled by "+ownUserName(p.Case)+"."))
	assert.Contains(t, term.text(), "> Afterwards.")
}
