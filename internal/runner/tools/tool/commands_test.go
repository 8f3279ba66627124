package tool

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

func TestAutoApproveAnswersOnlyWhereBashWouldAsk(t *testing.T) {
	set := workspace(t, nil)
	set = append(set, set.Alias([]string{"sh", "bash"}, ""))
	const ls = `{"command":"ls -l"}`
	for name, c := range map[string]struct {
		policy          link.ToolPolicy
		session         link.Permissions
		tool, arguments string
		want            Rule
	}{
		"Ask":                     {link.ToolPolicy{Permissions: link.Ask}, "", "bash", ls, Allowed},
		"the session's Ask":       {link.ToolPolicy{}, link.Ask, "bash", ls, Allowed},
		"alwaysAsk":               {link.ToolPolicy{AlwaysAsk: []string{"bash"}}, "", "bash", ls, Allowed},
		"an alias":                {link.ToolPolicy{Permissions: link.Ask}, "", "sh", ls, Allowed},
		"an alias in alwaysAsk":   {link.ToolPolicy{AlwaysAsk: []string{"sh"}}, "", "sh", ls, MustAsk},
		"another command":         {link.ToolPolicy{Permissions: link.Ask}, "", "bash", `{"command":"ls; rm x"}`, MustAsk},
		"another folder's script": {link.ToolPolicy{Permissions: link.Ask}, "", "bash", `{"command":"./test.sh","workdir":"x"}`, MustAsk},
		"another tool":            {link.ToolPolicy{Permissions: link.Ask}, "", "write_file", `{"path":"ls","content":"ls"}`, MustAsk},
		"Edit":                    {link.ToolPolicy{Permissions: link.Ask}, link.Edit, "bash", ls, Denied},
		"disabled":                {link.ToolPolicy{Permissions: link.Ask, Disabled: []string{"bash"}}, "", "bash", ls, Denied},
	} {
		c.policy.AutoApprove = []string{"ls *", "./test.sh"}
		verdict := set.Judge(Gate{Agent: c.policy, Session: c.session}, conversation.ToolCall{Name: c.tool, Arguments: c.arguments})
		assert.Equal(t, c.want, verdict.Rule, name)
	}
}
