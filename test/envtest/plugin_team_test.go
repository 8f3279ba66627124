package envtest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestPluginMakesPrivateSessionsAndSharesThem(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	p.Grant("parley-user", "alice")
	p.Grant("parley-user", "bob")
	p.Grant("parley-viewer", "viewer")
	assert.Contains(t, p.fails(7, "run", "a", "Go.", "--name=never", "--as=viewer"), "--shared")
	assert.False(t, p.Exists("never", &v1alpha1.AgentSession{}))

	p.ok("run", "a", "A secret.", "--name=s", "--turn=one", "--as=alice")
	for _, verb := range [][]string{{"transcript", "s"}, {"send", "s", "Go."}, {"fork", "s"}} {
		assert.Regexp(t, `(?m)^error: session "s" is private to "alice"`, p.fails(7, append(verb, "--as=bob")...))
	}
	for _, verb := range [][]string{{"share", "s", "bob"}, {"close", "s"}} {
		refusal := p.fails(7, append(verb, "--as=bob")...)
		assert.Contains(t, refusal, "alice")
		assert.NotContains(t, refusal, "ValidatingAdmissionPolicy")
	}

	share := p.start("share", "s", "bob", "team", "--as=alice").exits(0)
	assert.Equal(t, "bob\nteam\n", share.stdout.String())
	assert.Contains(t, share.stderr.String(), `scope "alice" is personal`)
	p.Script("a", p.Held("never"))
	send := p.start("send", "s", "Mine.", "--turn=two", "--as=bob")
	p.sessionNamed("s").AwaitTurn("two", v1alpha1.TurnRunning)
	p.ok("cancel", "s", "--as=alice")
	assert.Contains(t, send.exits(4).stderr.String(), "Cancelled by alice")
	assert.Regexp(t, `(?s)> A secret.\n  Sent by alice.*> Mine.\n  Sent by bob.*Cancelled by alice`, p.ok("logs", "s", "--as=bob"))
	assert.Regexp(t, "(?s)one\\), by `alice`.*two\\), by `bob`.*cancelled by `alice`", p.ok("transcript", "s", "--as=bob"))

	p.ok("fork", "s", "--name=z", "--as=bob")
	assert.Regexp(t, `OWNER\nz .* bob\ns .* alice\n$`, p.ok("list", "--as=bob"))
	assert.Regexp(t, `OWNER\ns .* alice\n$`, p.ok("list", "--mine", "--as=alice"))
	assert.Equal(t, "team\n", p.ok("share", "s", "--remove=bob", "--as=alice"))
	p.fails(7, "logs", "s", "--as=bob")
}

func TestPluginListsAndDeletesOnlyOnesOwnMemory(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace, fields(t, `memory: {sharing: Scoped}`))
	p.Grant("parley-user", "alice")
	p.Script("a", using("memory", `{"action":"add","target":"user","content":"Likes Go."}`),
		using("memory", `{"action":"add","target":"notes","content":"Uses tabs."}`), model.Reply{Text: "Kept."})
	p.ok("run", "a", "Go.", "--as=alice")
	var listed struct{ Entries []struct{ ID string } }
	p.Until("both entries", func() bool {
		listed = printedAs[struct{ Entries []struct{ ID string } }](t, p.ok("memory", "-o", "json", "--as=alice"))
		return len(listed.Entries) == 2
	})

	assert.Equal(t, "memory entries deleted: 0\n", p.ok("memory", "delete", "--all"), "an administrator has none of their own")
	assert.Contains(t, p.ok("memory", "list", "--scope=alice"), "Likes Go.")
	p.fails(2, "memory", "delete", "--as=alice")
	p.fails(6, "memory", "delete", "unknown", "--as=alice")
	assert.Equal(t, "memory entries deleted: 1\n", p.ok("memory", "delete", listed.Entries[0].ID, "--as=alice"))
	assert.Equal(t, "memory entries deleted: 1\n", p.ok("memory", "delete", "--all", "--as=alice"))
	assert.Empty(t, p.ok("memory", "--as=alice"))
}
