package envtest

import (
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/internal/runner/git/gittest"
	"parley.dev/parley/test/scenario"
)

// privateRepository serves one with the tag v1 and a later commit, and returns a way to run a shell in it.
func privateRepository(c *scenario.Case) (withGit func(*agentSpec), shell func(string) string) {
	root := c.T.TempDir()
	shell = func(script string) string {
		cmd := exec.CommandContext(c.T.Context(), "sh", "-ec", "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; "+script)
		cmd.Dir = root
		output, err := cmd.CombinedOutput()
		require.NoError(c.T, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	shell(`git init -qb main work; cd work; git config user.name test; git config user.email test@example.invalid
		echo 1 > version; touch old; git add .; git commit -qm one; git tag v1; echo 2 > version; git commit -qam two; ` +
		`git clone -q --bare . ../app.git`)
	server := httptest.NewServer(gittest.Handler(root, "the-git-token"))
	c.T.Cleanup(server.Close)
	return func(a *agentSpec) {
		a.Workspace.Git = &v1alpha1.Git{URL: server.URL + "/app.git", TokenSecretRef: &v1alpha1.KeyRef{Name: "git", Key: "key"}}
	}, shell
}

func atRevision(revision string) func(*sessionSpec) {
	return func(spec *sessionSpec) { spec.Workspace.Revision = revision }
}

func TestAFailedCloneSaysWhyAndMendingItIsEnough(t *testing.T) {
	c := suite.Parallel(t)
	withGit, shell := privateRepository(c)
	c.Agent("a", withGit)
	s := c.Session("s", "a", atRevision("v9"), scenario.Turn("one", "run: cat version"))
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonKeyMissing), "spec.workspace.git.tokenSecretRef")
	c.SetKey("git", "a-wrong-token")
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonCloneFailed), "token")
	c.SetKey("git", "the-git-token")
	c.Until("the next cause", func() bool { return strings.Contains(s.AwaitStall(v1alpha1.ReasonCloneFailed), "v9") })
	assert.Empty(t, c.Requests("a"))

	s.Edit(atRevision("v1"))
	turn := s.Completed("one")
	assert.Equal(t, "1\n", turn.Output)
	assert.Empty(t, turn.Files, "the checkout is no change of the turn's")
	assert.Equal(t, shell("git -C app.git rev-parse v1"), s.Get().Status.Workspace.Commit)

	fork, err := s.Handle().Fork(c.Context(), parley.ImportOptions{})
	require.NoError(t, err)
	result, err := fork.Ask(c.Context(), "run: cat version")
	require.NoError(t, err)
	assert.Equal(t, "1\n", result.Output, "a fork has no revision in its spec, and keeps the original's")

	c.Agent("plain")
	assert.Contains(t, c.Session("lost", "plain", atRevision("v1")).AwaitStall(v1alpha1.ReasonRevisionUnavailable), "no workspace.git")
}

func TestTurnsFollowTheRevisionAndPushesKeepToTheirBranches(t *testing.T) {
	c := suite.Parallel(t)
	withGit, shell := privateRepository(c)
	c.SetKey("git", "the-git-token")
	c.Agent("a", withGit, func(a *agentSpec) { a.Workspace.Git.Push, a.Workspace.Git.PushBranches = true, []string{"parley/*"} })
	push := func(version, branch string) string {
		return shell("cd work; git fetch -q ../app.git " + branch + "; git reset -q --hard FETCH_HEAD; echo " + version +
			" > version; git commit -qam next; git push -q ../app.git HEAD:" + branch + "; git rev-parse HEAD")
	}
	s := c.Session("s", "a", atRevision("v1"))
	assert.Equal(t, "1\n", s.Shell("cat version"))
	pod := s.Pod().UID

	main := push("3", "main")
	s.Edit(atRevision("main"))
	turn := s.Ask("run: cat version")
	assert.Equal(t, "3\n", turn.Output)
	assert.Empty(t, turn.Files, "the move is no change of the turn's")
	assert.Empty(t, turn.Warnings)
	assert.Equal(t, []string{"main", main}, []string{s.Get().Status.Workspace.Revision, s.Get().Status.Workspace.Commit})

	s.Shell("git checkout -qb parley/fix && git commit -q --allow-empty -m mine && git push -q origin HEAD")
	assert.Contains(t, s.Shell("git push --force origin HEAD:main"), "this is the default branch")
	assert.Contains(t, s.Shell("git push origin HEAD:other"), "allows only parley/*")
	assert.Contains(t, s.Shell("GIT_CONFIG_PARAMETERS= git push origin HEAD:main"), "could not read Username", "only the proxy has the token")
	assert.Equal(t, main, shell("git -C app.git rev-parse main"))

	push("4", "parley/fix")
	assert.Equal(t, "4\n", s.Shell("cat version; echo mine > version"))
	push("5", "parley/fix")
	s.Edit(atRevision("parley/fix"))
	turn = s.Ask("run: cat version")
	assert.Equal(t, "mine\n", turn.Output)
	assert.Contains(t, strings.Join(turn.Warnings, " "), "not committed")
	assert.Equal(t, pod, s.Pod().UID)

	p := withPlugin(c)
	assert.Contains(t, p.ok("logs", "s"), "Checked out "+main)
	assert.Contains(t, p.ok("transcript", "s"), "to commit "+main[:12])
}

func TestACLIIsToldThatItsCheckoutMoved(t *testing.T) {
	c := suite.Parallel(t)
	withGit, shell := privateRepository(c)
	c.SetKey("git", "the-git-token")
	c.Agent("a", c.Harness(v1alpha1.HarnessCodex), withGit)
	s := c.Session("s", "a", atRevision("v1"))
	s.Answer("Look.")
	s.Edit(atRevision("main"))
	assert.Contains(t, s.Answer("Look again."), "to commit "+shell("git -C app.git rev-parse --short=12 main"))
}

func TestPushingIsAnOptInAndWorkSurvivesAPodAndAFork(t *testing.T) {
	c := suite.Parallel(t)
	withGit, shell := privateRepository(c)
	c.SetKey("git", "the-git-token")
	c.Agent("a", withGit)
	c.Agent("pusher", withGit, func(a *agentSpec) { a.Workspace.Git.Push = true })
	s := c.Session("s", "a")
	assert.Contains(t, s.Shell("git rm -q old; git commit -qm three; git push origin HEAD:fix"), "workspace.git.push")
	assert.Empty(t, shell("git -C app.git branch --list fix"))

	c.Delete(s.Pod())
	s.Edit(scenario.SwitchTo("pusher"))
	s.Shell("git commit -q --allow-empty -m four && git push origin HEAD:fix")
	assert.Equal(t, "four\nthree", shell("git -C app.git log -2 --format=%s fix"))

	fork, err := s.Handle().Fork(c.Context(), parley.ImportOptions{})
	require.NoError(t, err)
	result, err := fork.Ask(c.Context(), "run: git fetch -q && git status --short && git log -1 --format=%s && ls")
	require.NoError(t, err)
	assert.Equal(t, "four\nversion\n", result.Output)
	assert.Empty(t, result.Warnings)

	c.Agent("elsewhere", withGit, func(a *agentSpec) { a.Workspace.Git.URL += "/other.git" })
	s.Edit(scenario.SwitchTo("elsewhere"))
	assert.Contains(t, strings.Join(s.Ask("Go.").Warnings, " "), "Create a new session")
}

func TestASwitchToAnAgentWhoseRepositoryCannotBeHadIsNoSwitch(t *testing.T) {
	c := suite.Parallel(t)
	withGit, _ := privateRepository(c)
	c.SetKey("git", "a-wrong-token")
	c.Agent("plain")
	c.Agent("coder", withGit)
	s := c.Session("s", "plain")
	s.AwaitBound()
	s.Edit(scenario.SwitchTo("coder"))
	s.AwaitCondition(v1alpha1.ConditionAgentBound, metav1.ConditionFalse, v1alpha1.ReasonCloneFailed)
	assert.Equal(t, "plain", s.Get().Status.Agent.Name)
	s.Edit(scenario.SwitchTo("plain"))
	assert.Equal(t, "0\n", s.Shell("ls | wc -l"))
}
