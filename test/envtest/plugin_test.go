package envtest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

const (
	youSaid = "I am a scripted model, not an LLM. You said: "
	// escapes sets the title, writes the clipboard, clears the screen and reverses the text.
	escapes         = "one\x1b]0;owned\a \x1b]52;c;b3duZWQ=\x1b\\two\x1b[2J \u009b31mthree\u202e\b"
	controlsPattern = `[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{202e}]`
)

func TestPluginPrintsExactlyTheAnswerOnce(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", chainOf(p.Case, "", ""))
	looking := model.Bash("echo from-the-tool")
	looking.Text = "Let me look."
	p.Script("first", looking, model.Reply{Text: "The answer\nis wro", Drop: true})
	p.Script("second", model.Reply{Text: "The answer\nis **42**."})

	run := p.start("run", "a", "Go.", "--name", "s").exits(0)
	assert.Equal(t, "The answer\nis **42**.\n", run.stdout.String())
	for _, progress := range []string{
		"session s created", "Let me look.", "bash echo from-the-tool", "│ from-the-tool", "Falling back to second",
	} {
		assert.Contains(t, run.stderr.String(), progress)
	}
	assert.NotContains(t, run.stderr.String(), "The answer")
	s := p.sessionNamed("s")
	assert.Empty(t, s.Get().Spec.Turns)

	p.ok("switch", "s", "--providers", "second")
	p.Script("second", p.Held("Before the crash."), model.Reply{Text: "After the crash."})
	logs, send := p.start("logs", "s", "-f", "-o", "json"), p.start("send", "s", "Again.", "-q")
	logs.prints(&logs.stdout, "crash.")
	require.True(t, cluster.KillContainer(s.Key(s.Pod().Name), v1alpha1.ContainerRunner))
	assert.Equal(t, "After the crash.\n", send.exits(0).stdout.String())
	assert.Empty(t, send.stderr.String())
}

func TestPluginTakesAPromptFromAnywhereAndRepeatsNoNamedTurn(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	assert.Equal(t, youSaid+"piped\nlines\n", p.feed("\ufeffpiped\r\nlines\r\n", "run", "a", "--name=s").exits(0).stdout.String())
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "task.md"), []byte("\xff\xfeh\x00\xe9\x00"), 0o600))
	for range 2 {
		assert.Equal(t, youSaid+"Read:\n\nhé\n", p.ok("send", "s", "Read:", "-f", "task.md", "--turn", "once"))
	}
	assert.Len(t, p.Requests("a"), 2)
	assert.Contains(t, p.fails(1, "send", "s", "Other.", "--turn", "once"), "another prompt")

	largest := strings.Repeat("x", 256<<10)
	assert.Len(t, p.feed(largest, "send", "s", "-").exits(0).stdout.String(), len(youSaid+largest+"\n"))
	assert.Contains(t, p.feed(largest+"x", "send", "s").exits(2).stderr.String(), "256 KiB")
}

func TestPluginStreamsToAPipeOnRequest(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	p.Script("a", p.Held("First line.\nSecond."))
	run := p.start("run", "a", "Go.", "--stream", "--rm")
	run.prints(&run.stdout, "First line.\n")
	p.Release("First line.\nSecond.")
	assert.Equal(t, "First line.\nSecond.\n", run.exits(0).stdout.String())

	p.Script("a", p.Held("Nobody\nreads this."))
	closed := p.program("", "bash", "-c", `kubectl parley run a Go. --stream --rm -q -n "$0" | true; exit "${PIPESTATUS[0]}"`, p.Namespace)
	assert.Empty(t, closed.exits(141).stderr.String())
	assert.Empty(t, p.MustKubectl("", "get", "agentsessions", "-o", "name"))
}

func TestPluginExitStatusTellsWhatHappened(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	assert.Contains(t, p.fails(6, "run", "nobody", "Go."), `"nobody" not found`)
	assert.Contains(t, p.fails(6, "run", "a", "Go.", "--providers=none"), `no provider "none"`)
	assert.Contains(t, p.fails(7, "run", "a", "Go.", "--as=stranger", "--shared"), "forbidden")
	p.fails(6, "send", "missing", "Go.")
	p.Script("a", broken, broken, p.Held("Partly"))
	assert.Contains(t, p.fails(3, "run", "a", "Go.", "--rm"), "on fire")
	assert.Empty(t, p.MustKubectl("", "get", "agentsessions", "-o", "name"))

	result := printedAs[struct{ Session, Phase, StopReason string }](t, p.start("run", "a", "Go.", "-o", "json").exits(3).stdout.String())
	assert.Equal(t, []string{"Failed", "ProviderError"}, []string{result.Phase, result.StopReason})
	p.fails(7, "logs", result.Session, "--as=stranger")

	send := p.start("send", result.Session, "Go.", "--turn=held")
	p.AwaitRequest("a", 3)
	p.sessionNamed(result.Session).AwaitTurn("held", v1alpha1.TurnRunning)
	queued := p.start("send", result.Session, "Go.", "--turn=queued")
	queued.prints(&queued.stderr, `Waiting for turn "held"`)
	assert.Equal(t, "turn held cancelled, turn queued cancelled\n", p.ok("cancel", result.Session, "--all"))
	assert.Empty(t, send.exits(4).stdout.String())
	queued.exits(4)
	assert.Len(t, p.Requests("a"), 3)
	assert.Contains(t, p.ok("cancel", result.Session), "no unfinished turn")
	assert.Empty(t, p.sessionNamed(result.Session).Get().Spec.Turns)
}

func TestPluginCancelsItsTurnWhenInterruptedOrOutOfTime(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	p.Script("a", p.Held("never\n"), p.Held("never\n"), p.Held("never\n"))
	run := p.start("run", "a", "Go.", "--name=s", "--turn=one", "--stream")
	run.prints(&run.stdout, "never")
	require.NoError(t, run.cmd.Process.Signal(syscall.SIGINT))
	assert.Contains(t, run.exits(130).stderr.String(), `turn "one" was cancelled`)
	s := p.sessionNamed("s")
	assert.Equal(t, v1alpha1.TurnCancelled, s.Finished("one").Phase)

	run = p.start("run", "a", "Go.", "--name=brief", "--rm")
	p.AwaitRequest("a", 2)
	require.NoError(t, run.cmd.Process.Signal(syscall.SIGTERM))
	run.exits(143)
	assert.False(t, p.Exists("brief", &v1alpha1.AgentSession{}))

	assert.Contains(t, p.fails(124, "send", "s", "Go.", "--timeout=2s"), "timed out after 2s")
	for _, turn := range s.AwaitPhase(v1alpha1.SessionIdle).Turns {
		assert.Equal(t, v1alpha1.TurnCancelled, turn.Phase)
	}
}

func TestPluginLeavesNoPromptToRunWhenAStalledSessionIsMended(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	s := p.Session("s", "a")
	send := p.start("send", "s", "Too late.", "--turn=late")
	send.prints(&send.stderr, `"a"`)
	p.Until("the prompt to be offered", func() bool { return len(s.Get().Spec.Turns) == 1 })
	require.NoError(t, send.cmd.Process.Signal(syscall.SIGINT))
	send.exits(130)
	p.Agent("a", scenario.NoWorkspace)
	p.ok("send", "s", "In time.")
	assert.Equal(t, []string{"In time."}, p.Prompts("a"))
	s.AwaitPhase(v1alpha1.SessionIdle)
}

func TestPluginAnswersWithoutTheRightToReadTheLog(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	p.Session("s", "a")
	p.MustKubectl("", "create", "role", "writer", "--verb=get,list,watch,patch", "--resource=agentsessions.parley.dev", "--resource-name=s")
	p.MustKubectl("", "create", "rolebinding", "writer", "--role=writer", "--user=writer")
	p.Until("the role to take effect", func() bool { return may(p.Case, "writer", p.Namespace, "patch parley.dev/agentsessions s") })
	send := p.start("send", "s", "Hi.", "--as=writer").exits(0)
	assert.Equal(t, youSaid+"Hi.\n", send.stdout.String())
	assert.Contains(t, send.stderr.String(), "cannot be followed")
}

func TestPluginSwitchesOrLeavesTheSessionAsItWas(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	p.Agent("b", scenario.NoWorkspace, chainOf(p.Case, "", ""))
	p.Agent("keyless", scenario.NoWorkspace, scenario.KeyFrom("absent"))
	s := p.Session("s", "a")
	s.Answer("One.")
	generation := s.Get().Generation
	p.fails(6, "switch", "s", "nobody")
	p.fails(6, "switch", "s", "--providers", "second")
	p.fails(2, "switch", "s")
	assert.Equal(t, generation, s.Get().Generation)

	assert.Contains(t, p.ok("switch", "s", "b", "--providers", "second,first"), "switched to agent b, on second")
	assert.Contains(t, p.fails(5, "switch", "s", "keyless"), "the spec was put back as it was")
	assert.Equal(t, []string{"second", "first"}, s.Get().Spec.Providers)
	p.ok("send", "s", "Two.")
	assert.Equal(t, []string{"user: One.", "assistant: " + youSaid + "One.", "user: Two."}, p.AwaitRequest("second", 1).Lines())
}

func TestPluginResetsSuspendsResumesAndCloses(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	s := openBreaker(p.Case)
	assert.Contains(t, p.fails(3, "send", "s", "Go."), "BreakerOpen")
	reset := printedAs[v1alpha1.AgentSession](t, p.ok("reset-breaker", "s", "-o", "json"))
	assert.Equal(t, v1alpha1.BreakerClosed, reset.Status.Breaker.State)
	p.ok("switch", "s", "--providers=second")

	assert.Equal(t, "session s suspended\n", p.ok("suspend", "s"))
	assert.Equal(t, v1alpha1.SessionSuspended, s.Get().Status.Phase)
	assert.Contains(t, p.fails(1, "send", "s", "Go."), "resume it first")
	p.ok("resume", "s")
	logs := p.start("logs", "s", "-f")
	assert.Equal(t, youSaid+"Awake.\n", p.ok("send", "s", "Awake."))
	logs.prints(&logs.stdout, "> Awake.\n"+p.sentBy()+"\n"+youSaid+"Awake.\n")

	var closed v1alpha1.AgentSession
	require.NoError(t, yaml.UnmarshalStrict([]byte(p.ok("close", "s", "-o", "yaml")), &closed))
	assert.Equal(t, v1alpha1.SessionClosed, closed.Status.Phase)
	assert.Equal(t, 1, strings.Count(logs.exits(0).stdout.String(), youSaid+"Awake."))
	assert.Contains(t, p.fails(1, "send", "s", "Go."), "closed")
	assert.Contains(t, p.ok("transcript", "s"), youSaid+"Awake.")
}

func TestPluginReadsASessionAndPassesOnNoEscape(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	p.Script("a", model.Bash(`printf 'tool\033]0;owned\007 output\n' | tee "$(printf 'name\033[2J')" # `+escapes), model.Reply{Text: escapes},
		model.Reply{Status: 400, Body: `{"error":{"message":"bad\u001b[2J\u009b request"}}`})
	run := p.start("run", "a", "Go.", "--name=s", "--turn=one").exits(0)
	assert.Equal(t, "one two three\n", run.stdout.String())
	assert.Contains(t, run.stderr.String(), "│ tool output")
	assert.NotRegexp(t, controlsPattern, run.stderr.String()+p.fails(3, "send", "s", "Fail."))
	for _, verb := range []string{
		"logs s", "logs s -o json", "logs s -o yaml", "transcript s", "transcript s -o yaml", "diff s -o json", "resume s -o yaml",
	} {
		assert.NotRegexp(t, controlsPattern, p.ok(strings.Fields(verb)...), verb)
	}

	messages := printedAs[live.Transcript](t, p.ok("transcript", "s", "-o", "json")).Messages
	require.Len(t, messages, 5)
	assert.Equal(t, escapes, messages[3].Text)
	assert.Contains(t, p.ok("transcript", "s"), "## tool (one)\n\n```\ntool output\n```\n")
	lines := strings.Split(strings.TrimSpace(p.ok("logs", "s", "--turn=one", "-o", "json")), "\n")
	assert.Equal(t, live.TurnFinished, printedAs[live.Event](t, lines[len(lines)-1]).Type)
	after := fmt.Sprint(printedAs[live.Event](t, lines[len(lines)-2]).Seq)
	assert.Equal(t, lines[len(lines)-1]+"\n", p.ok("logs", "s", "--turn=one", "--after", after, "-o", "json"))
	assert.EqualValues(t, 2, printedAs[live.Summary](t, p.ok("summary", "s", "-o", "json")).Turns)
	assert.Contains(t, p.ok("summary", "s"), "| tool_call | 1 |\n")
}

func TestPluginDiffIsAPatchThatGitApplies(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	s := p.Session("s", "a")
	s.Shell(`printf 'a\r\n\033[31mb\n' > 'kept file'; echo x > scratch`)
	s.Shell(`printf 'no end' >> 'kept file'; rm scratch; mkdir bin; echo true > bin/run; chmod +x bin/run`)
	p.program(p.ok("diff", "s"), "git", "apply").exits(0)
	assert.Equal(t, "a\r\n\x1b[31mb\nno end", p.local("kept file"))
	assert.Equal(t, "true\n", p.local("bin/run"))
	assert.NoFileExists(t, filepath.Join(p.dir, "scratch"))
	assert.NotContains(t, p.ok("diff", "s", "turn-1"), "bin/run")
	p.fails(6, "diff", "s", "no-such-turn")

	s.Shell(`printf '\0\1' > blob; echo more >> bin/run`)
	partly := p.start("diff", "s", "turn-3").exits(8)
	assert.Contains(t, partly.stderr.String(), "blob: binary")
	p.program(partly.stdout.String(), "git", "apply").exits(0)
	assert.Equal(t, "true\nmore\n", p.local("bin/run"))
}

func TestPluginCopiesFilesAndFoldersExactly(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	s := p.Session("s", "a")
	s.Shell(`mkdir -p src/deep/empty; printf '\0\033[2J\377' > 'src/deep/a #?%.bin'; echo '{}' > src/run.json; chmod +x src/run.json; ` +
		`ln -s ../.. src/up`)
	assert.Equal(t, "\x00\x1b[2J\xff", p.ok("cp", "s:src/deep/a #?%.bin", "-"))
	assert.Contains(t, p.start("cp", "s:/workspace", "all").exits(0).stderr.String(), "skipped src/up")
	assert.Equal(t, "\x00\x1b[2J\xff", p.local("all/src/deep/a #?%.bin"))
	assert.DirExists(t, filepath.Join(p.dir, "all/src/deep/empty"))
	assert.NoFileExists(t, filepath.Join(p.dir, "all/src/up"))

	p.ok("cp", "s:src/run.json", ".")
	info, err := os.Stat(filepath.Join(p.dir, "run.json"))
	require.NoError(t, err)
	assert.NotZero(t, info.Mode()&0o100)
	p.fails(6, "cp", "s:missing", "missing")
	p.fails(2, "cp", "s:../state", "missing")
	assert.NoFileExists(t, filepath.Join(p.dir, "missing"))
}

func TestPluginExportsImportsAndForks(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", chainOf(p.Case, "", ""))
	p.Agent("b")
	p.ok("run", "a", "run: echo kept > note", "--name=s", "--providers=second")
	p.ok("export", "s", "s.tar.gz")
	archive := p.local("s.tar.gz")
	p.fails(6, "export", "missing", "s.tar.gz")
	assert.Equal(t, archive, p.local("s.tar.gz"))
	left, err := os.ReadDir(p.dir)
	require.NoError(t, err)
	assert.Len(t, left, 1)

	assert.Equal(t, "copy\n", p.ok("import", "s.tar.gz", "--name=copy"))
	assert.Equal(t, "kept\n", p.ok("send", "copy", "run: cat note"))
	assert.Empty(t, p.Requests("first"))
	piped := p.ok("export", "s")
	p.feed(piped[:len(piped)-20], "import", "-", "--name=cut").exits(1)
	assert.False(t, p.Exists("cut", &v1alpha1.AgentSession{}))

	fork := strings.TrimSpace(p.ok("fork", "s", "--agent=b"))
	assert.Equal(t, "kept\n", p.ok("send", fork, "run: cat note; echo changed > note"))
	assert.Equal(t, "user: run: echo kept > note", p.AwaitRequest("b", 1).Lines()[0])
	assert.Equal(t, "kept\n", p.ok("cp", "s:note", "-"))
}

func TestPluginSaysHowToDecideAndCompletesTheWords(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	run := p.start("run", "a", "run: echo ran #\x1b[2K", "--name=s", "--turn=one", "--permissions=ask", "-q")
	run.prints(&run.stderr, "kubectl parley deny")
	assert.Contains(t, run.stderr.String(), "bash echo ran #␛[2K")
	s := p.sessionNamed("s")
	id := pendingCall(s, "one").ID
	assert.Contains(t, p.fails(2, "approve", "s"), id)
	p.fails(6, "approve", "s", "unknown")

	for line, want := range map[string]string{
		"run ": "a", "send ": "s", "cancel s ": "one", "approve s ": id, "switch s --providers ": "a", "cp ": "s:", "res": "reset-breaker",
	} {
		words := append([]string{"__complete", "parley", "-n", p.Namespace}, strings.Split(line, " ")...)
		assert.Regexp(t, "(?m)^"+want+"\t", p.program("", cluster.Kubectl(), words...).exits(0).stdout.String(), line)
	}
	assert.Contains(t,
		p.program("", cluster.Kubectl(), "__complete", "parley", "logs", "-n", "test-").exits(0).stdout.String(), p.Namespace+"\n")

	advice := regexp.MustCompile(`kubectl parley approve .*`).FindString(run.stderr.String())
	p.program("", "sh", "-c", advice).exits(0)
	assert.Equal(t, "ran\n", run.exits(0).stdout.String())

	send := p.start("send", "s", "run: echo ran", "--turn=two")
	p.ok("deny", "s", pendingCall(s, "two").ID, "--reason", "Not today.")
	assert.Contains(t, send.exits(0).stdout.String(), "Not today.")
}
