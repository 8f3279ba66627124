package envtest

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/test/scenario"
)

// The local cluster has no exec, so this ends where the API server decides. test/e2e goes on from there.
func TestAShellWakesItsSessionAndSaysWhatIsMissing(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	p.Agent("plain", scenario.NoWorkspace)
	p.MustKubectl("", "create", "rolebinding", "ada", "--clusterrole=parley-admin", "--user=ada")
	s := p.Session("s", "a", func(spec *sessionSpec) { spec.IdleTimeout = &metav1.Duration{Duration: time.Second} })
	p.Session("plain", "plain")
	assert.Contains(t, p.fails(6, "shell", "plain"), `agent "plain" has no spec.workspace`)

	s.AwaitSleep()
	assert.Contains(t, p.fails(7, "shell", "s", "--as", "ada"), `takes the verb "create" on pods/exec`)
	assert.NotEmpty(t, s.Get().Status.PodName)

	s.Edit(scenario.Suspend(true))
	assert.Contains(t, p.fails(1, "shell", "s"), "resume it first")
	s.Edit(func(spec *sessionSpec) { spec.Closed = true })
	assert.Contains(t, p.fails(1, "shell", "s"), "is closed")
}

// The test starts the sandbox's program as an exec would: with the container's variables, and none of the agent's.
func TestAShellHasTheEnvironmentOfTheAgentsCommands(t *testing.T) {
	c := suite.Parallel(t)
	withGit, _ := privateRepository(c)
	c.SetKey("git", "the-git-token")
	c.Agent("a", withGit)
	s := c.Session("s", "a")
	program := strings.Fields(s.Shell(`tr '\0' ' ' </proc/$PPID/cmdline`))
	shell := func(stdin string, command ...string) (string, int) {
		cmd := exec.CommandContext(t.Context(), program[0], slices.Concat(program[1:], []string{"-shell", "--"}, command)...)
		cmd.Dir, cmd.Env, cmd.Stdin = "/", []string{"PATH=" + os.Getenv("PATH")}, strings.NewReader(stdin)
		output, _ := cmd.CombinedOutput() // the status says how it ended
		return string(output), cmd.ProcessState.ExitCode()
	}
	const show = `pwd -P; env | grep -E "^(HOME|PATH|GIT_)" | sort; git fetch -q && git config user.name
		bash -c 'exec 3<>/dev/udp/127.0.0.1/9' 2>/dev/null || echo confined`
	own := s.Shell(show)
	assert.Regexp(t, `(?s)GIT_CONFIG_PARAMETERS=.*HOME=.*/a\n.*Parley\nconfined\n$`, own)
	output, _ := shell("", "sh", "-c", show)
	// A user's commits are not credited to the author of a turn.
	assert.Equal(t, regexp.MustCompile(` 'include\.path=.*'`).ReplaceAllString(own, ""), output)

	_, status := shell("exit 3")
	assert.Equal(t, 3, status)
	output, status = shell("", "absent")
	assert.Regexp(t, `^error: .*"absent".*not found`, output)
	assert.Equal(t, 127, status)
}
