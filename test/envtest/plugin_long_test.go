package envtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestPluginScopesMemoryToTheCallerUnlessToldOtherwise(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace, fields(t, `memory: {sharing: Scoped}`))
	long, account := strings.Repeat("n", 300), "system:serviceaccount:ci:job"
	p.MustKubectl("", "create", "rolebinding", "users", "--clusterrole=parley-user", "--user="+long, "--user="+account)
	p.Until("the role to take effect", func() bool { return may(p.Case, account, p.Namespace, "use parley.dev/agents a") })
	scope := func(name string, flags ...string) string {
		p.ok(append([]string{"run", "a", "Go.", "--name", name}, flags...)...)
		return p.sessionNamed(name).Get().Spec.MemoryScope
	}
	assert.Equal(t, account, scope("own", "--as", account))
	assert.Regexp(t, `^sha256-[0-9a-f]{64}$`, scope("long", "--as", long))
	assert.Empty(t, scope("shared", "--shared"))
	assert.Empty(t, scope("none", "--memory-scope="))

	p.Script("a", using("memory", `{"action":"add","target":"user","content":"Likes Go."}`), model.Reply{Text: "Kept."})
	run := p.start("run", "a", "Go.", "--name=team", "--memory-scope=team-a").exits(0)
	assert.Equal(t, "Kept.\n", run.stdout.String())
	assert.Contains(t, run.stderr.String(), "· Added to memory (user): Likes Go.\n")
	p.ok("fork", "team", "--name=copy")
	assert.Equal(t, "team-a", p.sessionNamed("copy").Get().Spec.MemoryScope)
}

// delegatesABuild has a child ask to run a command, between the parent's words.
func delegatesABuild(p *plugin) {
	p.Agent("a", mayDelegate(p.T), asksFirst)
	childSays(p.Case, "Build.", model.Bash("echo built"), model.Reply{Text: "The child's reply."})
	scripted(p.Case, "a", model.Script{
		Contains: "Go.", Replies: []model.Reply{using("delegate_agent", `{"label":"builder","prompt":"Build."}`), {Text: "The answer."}},
	})
}

func TestPluginMarksAChildsLinesAndKeepsThemOutOfTheAnswer(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	delegatesABuild(p)
	s := p.Session("s", "a")
	send := p.start("send", "s", "Go.", "--turn=one", "--stream")
	call := pendingCall(s, "one")
	const asking = "[builder] ● bash echo built\n"
	quiet := p.start("send", "s", "Go.", "--turn=one", "-q")
	quiet.prints(&quiet.stderr, asking)
	assert.Contains(t, p.fails(2, "approve", "s"), asking)
	p.ok("approve", "s", call.ID)

	assert.Equal(t, "The answer.\n", send.exits(0).stdout.String())
	assert.Equal(t, "The answer.\n", quiet.exits(0).stdout.String())
	id := summaryOf(s).Delegates[0].ID
	for _, shown := range []string{send.stderr.String(), p.ok("logs", "s")} {
		for _, line := range []string{
			"Delegating to builder\n", asking, "[builder]   │ built\n",
			"[builder] The child's reply.\n", "[builder] ✓ Done · " + id, "Delegation: completed\n",
		} {
			assert.Equal(t, 1, strings.Count(shown, line), "%q in:\n%s", line, shown)
		}
	}
	assert.Contains(t, p.ok("transcript", "s", "--delegate", id), "## user (one)\n\nBuild.\n")
	assert.NotContains(t, p.ok("transcript", "s"), "echo built")
	p.fails(6, "transcript", "s", "--delegate", "d-0000000000")
}

func TestChatNamesTheChildThatAsks(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	delegatesABuild(p)
	term := p.inTerminal("parley chat a --name s")
	term.enter("Go.")
	term.shows("Allow this bash call by [builder]?")
	term.enter("y")
	term.showsTurns(1)
	assert.Contains(t, term.text(), "[builder] The child's reply.\n")
	assert.Equal(t, ownUserName(p.Case), p.sessionNamed("s").Get().Spec.MemoryScope)
}
