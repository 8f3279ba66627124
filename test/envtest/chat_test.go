package envtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// terminal is a real terminal, 80 columns wide, on a tmux server of its own.
type terminal struct {
	*plugin
	binary, socket string
}

// inTerminal runs a shell command in which "parley" is the plugin, and then shows its exit status.
func (p *plugin) inTerminal(command string) *terminal {
	p.T.Helper()
	binary, err := exec.LookPath("tmux")
	if err != nil {
		binary = filepath.Join(filepath.Dir(cluster.Kubectl()), "tmux")
	}
	// A socket's path must be short, and a test's own folder is named after it.
	folder, err := os.MkdirTemp(filepath.Dir(cluster.Kubeconfig), "tmux")
	require.NoError(p.T, err)
	term := &terminal{plugin: p, binary: binary, socket: filepath.Join(folder, "s")}
	script := fmt.Sprintf(`parley() { kubectl parley "$@" -n %s; }; trap : INT; %s; echo "exit status $?"; cat`, p.Namespace, command)
	term.tmux("-f", os.DevNull, "-u", "new-session", "-d", "-x", "80", "-y", "24", "bash", "--norc", "-c", script)
	p.T.Cleanup(func() {
		if p.T.Failed() {
			p.T.Log(term.text())
		}
		term.tmux("kill-server")
	})
	return term
}

func (t *terminal) tmux(args ...string) string {
	t.T.Helper()
	cmd := exec.Command(t.binary, append([]string{"-S", t.socket}, args...)...)
	cmd.Dir, cmd.Env = t.dir, t.env
	output, err := cmd.CombinedOutput()
	require.NoError(t.T, err, "tmux %v: %s", args, output)
	return string(output)
}

// text is the screen and all that has scrolled off it, and coloured is the same with its colours.
func (t *terminal) text() string     { return t.tmux("capture-pane", "-p", "-S", "-") }
func (t *terminal) coloured() string { return t.tmux("capture-pane", "-p", "-e", "-S", "-") }

func (t *terminal) keys(keys ...string) { t.tmux(append([]string{"send-keys"}, keys...)...) }

func (t *terminal) enter(line string) {
	t.shows("❯")
	t.keys("-l", line)
	t.keys("Enter")
}

func (t *terminal) shows(text string) {
	t.T.Helper()
	t.Until(fmt.Sprintf("the terminal to show %q", text), func() bool { return strings.Contains(t.text(), text) })
}

func (t *terminal) showsTurns(n int) {
	t.T.Helper()
	t.Until(fmt.Sprint(n, " completed turns"), func() bool { return strings.Count(t.text(), "\n✓ ") == n })
}

func TestChatEditsLinesAndRendersMarkdownAsItStreams(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	var reply strings.Builder
	reply.WriteString("# Plan\n\n" + escapes + "\n\n")
	for i := range 40 {
		fmt.Fprintf(&reply, "- item %02d\n", i)
	}
	reply.WriteString("\nThis is **bold**")
	p.Script("a", p.Held(reply.String()))
	term := p.inTerminal("parley chat a --name s")
	term.shows("❯")
	term.keys("wrld 日本", "BSpace", "C-a", "Right", "o", "Home", "hello ", "Enter")
	term.shows("This is bold")
	assert.Contains(t, term.coloured(), "\x1b[1mbold")
	term.keys("typed meanwhile")
	term.shows("❯ typed meanwhile")
	p.Release(reply.String())
	term.showsTurns(1)
	for i := range 40 {
		assert.Equal(t, 1, strings.Count(term.text(), fmt.Sprintf("• item %02d\n", i)))
	}
	assert.Contains(t, term.text(), "> hello world 日\n"+p.sentBy()+"\nPlan\n\none two three\n")
	assert.NotContains(t, term.tmux("display-message", "-p", "#{pane_title}"), "owned")

	term.keys("C-u", "Up", "C-w", "again", "Enter")
	term.tmux("set-buffer", "pasted\n\tlines\n/exit")
	term.tmux("paste-buffer", "-p")
	term.keys("M-Enter", "and more", "Enter")
	term.showsTurns(3)
	assert.Equal(t, []string{"hello world 日", "hello world again", "pasted\n\tlines\n/exit\nand more"}, p.Prompts("a"))
	p.Until("the inbox to be tidied", func() bool { return len(p.sessionNamed("s").Get().Spec.Turns) == 0 })

	term.keys("C-d")
	term.shows("kubectl parley chat s -n " + p.Namespace + "\nexit status 0")
	term.keys("echoed", "Enter")
	term.shows("echoed\nechoed\n")
}

func TestChatCancelsSwitchesAndCounts(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	p.Agent("b", scenario.NoWorkspace, chainOf(p.Case, "", ""), func(a *agentSpec) {
		a.Providers[1].Price = &v1alpha1.Price{InputPerMillion: "1000", OutputPerMillion: "2000"}
	})
	p.Script("a", p.Held("Never done"))
	term := p.inTerminal("NO_COLOR=1 parley chat a --name s --rm")
	term.enter("Go.")
	term.shows("Never done")
	term.keys("C-c")
	term.shows("✗ Cancelled by " + ownUserName(p.Case) + ".")
	assert.Equal(t, v1alpha1.TurnCancelled, p.sessionNamed("s").AwaitPhase(v1alpha1.SessionIdle).Turns[0].Phase)

	term.enter("/agent nobody")
	term.shows(`"nobody" not found`)
	term.enter("/agent")
	term.shows("* a\n    b\n")
	term.keys("/ag", "Tab", "b", "Enter", "/model second", "Enter", "Who is there?", "Enter")
	term.showsTurns(1)
	assert.Contains(t, term.text(), "Agent b, on second")
	assert.Equal(t, []string{"Who is there?"}, p.Prompts("second"))
	p.sessionNamed("s").AwaitPhase(v1alpha1.SessionIdle)
	term.enter("/model")
	term.shows("* second")
	term.enter("/cost")
	term.shows("2 turns · ")
	assert.Regexp(t, `2 turns · [^❯]*cost\s+0\.02`, term.text())
	term.enter("/help")
	term.shows("Cancel the turn")
	assert.NotContains(t, term.coloured(), "\x1b")

	term.keys("C-c", "C-c")
	term.shows("exit status 0")
	assert.False(t, p.Exists("s", &v1alpha1.AgentSession{}))
}

func TestChatAsksInlineAndShowsCallsAndDiffs(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", asksFirst)
	edit := model.Reply{Calls: []model.Call{{Name: "edit_file", Arguments: `{"path":"note","old_text":"before","new_text":"after"}`}}}
	p.Script("a", model.Bash("echo before | tee note #\x1b[2K\rharmless"), edit, model.Bash("rm note"))
	term := p.inTerminal("parley chat a")
	term.enter("Go.")
	term.shows("Allow this bash call?")
	assert.Contains(t, term.text(), "● bash echo before | tee note #␛[2K␍harmless")
	term.enter("yes but not now")
	term.shows("Answer y to allow")
	term.keys("C-u", "y", "Enter")
	term.shows("Allow this edit_file call?")
	assert.Contains(t, term.text(), "│ before")
	assert.Regexp(t, "\x1b\\[31m-before\n.*\x1b\\[32m\\+after", term.coloured())
	term.enter("y")
	term.shows("Allow this bash call?")
	term.enter("n Keep it.")
	term.showsTurns(1)
	assert.Contains(t, term.text(), "Denied by "+ownUserName(p.Case)+": Keep it.")
	assert.Regexp(t, `Created note \(\+1 -0\)\n.*\n  \+after\n`, term.text())
	assert.NotContains(t, term.text(), "Allow this")
}

func TestChatSaysWhatItWaitsForAndRejoins(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	s := p.Session("s", "later", idleAfterASecond)
	term := p.inTerminal("parley chat s")
	term.enter("Are you there?")
	term.shows(`"later"`)
	s.Edit(scenario.SwitchTo("a"))
	term.showsTurns(1)
	assert.NotContains(t, term.text(), `"later"`)
	s.AwaitSleep()
	term.enter("Wake up.")
	term.showsTurns(2)

	for i := range 5 {
		s.Send(fmt.Sprint("From elsewhere ", i))
	}
	term.showsTurns(7)
	p.Script("a", p.Held("Still going"))
	term.enter("Last.")
	term.shows("Still going")
	term.keys("C-d")
	term.shows("The turn goes on without you.")

	term = p.inTerminal("parley chat s")
	term.shows("Still going")
	assert.Contains(t, term.text(), "2 earlier turns.\n\n> From elsewhere 0\n")
	p.Release("Still going")
	term.showsTurns(6)
	term.keys("Up")
	term.shows("❯ Last.")
	s.Edit(closeSession)
	term.shows("The session is closed.")
	term.shows("exit status 0")
}

func TestChatReconnectsAndRepeatsNothing(t *testing.T) {
	p := withPlugin(suite.Alone(t))
	p.Agent("a", scenario.NoWorkspace)
	p.Script("a", p.Held("Said once."))
	term := p.inTerminal("parley chat a")
	term.enter("Go.")
	term.shows("Said once.")
	require.True(t, cluster.Manager.Kill())
	p.Release("Said once.")
	term.enter("Again.")
	term.showsTurns(2)
	assert.Equal(t, 1, strings.Count(term.text(), "Said once."))
	assert.Equal(t, []string{"Go.", "Again."}, p.Prompts("a"))
}

func TestPluginStreamsAndColoursOnATerminal(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	p.Script("a", model.Bash(`printf 'x\033]0;owned\007\n' > note`), p.Held("So **far**"))
	term := p.inTerminal("parley run a Go. --name s; echo status $?; parley diff s; parley cp s:note -; parley export s")
	term.shows("So far")
	term.keys("C-c")
	term.shows("exit status 2")
	assert.Equal(t, 1, strings.Count(term.text(), "So far"))
	assert.Contains(t, term.text(), "status 130\n")
	assert.Contains(t, term.coloured(), "\x1b[32m+x␛]0;owned␇")
	assert.Contains(t, term.text(), "\nx␛]0;owned␇\n")
	assert.NotContains(t, term.tmux("display-message", "-p", "#{pane_title}"), "owned")
}
