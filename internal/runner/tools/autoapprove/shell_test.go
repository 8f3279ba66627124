package autoapprove

import (
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var lines = flag.Int("lines", 600, "how many allowed lines TestARealShellDoesOnlyWhatThePatternsAllow runs")

// The pieces that lines are made of. Every other program than look and vcs is forbidden.
var (
	programs = []string{
		"look", "look", "vcs status", "vcs show:x", "vcs", "echo", "test", "[", "cd", "printf", "read", "eval", "./run",
		"test -v", "cd sub",
	}
	pieces = []string{
		" ", " ", " ", " ", "\t", "\n", "\r", ";", "&", "&&", "|", "||", "'", "'", `"`, `"`, `\`, "#", "$", "`", "(", ")", "{", "}", "[", "]",
		"<", ">", "*", "?", "~", "=", ",", "..", "!", "-", "1", "2", "x", "é", " bad", " look", "status", " push", " -v", " sub", " ]",
		"$V", "${V}", "$W", "${W@P}", "$(bad)", "`bad`", "'a[$(bad)]'", "<(bad)", "{Z..a}", "bad", "$[W]", "$((W))", "%n PATH",
		" >/dev/null", " 2>&1", " &>/dev/null", " <file", " >&", "; ./run", "; vcs status", "; look",
		">/dev/null", " {a['$(bad)']}>/dev/null",
	}
	allowedCall = regexp.MustCompile(`^(look(\x1f.*)?|vcs\x1fstatus|vcs\x1fshow:[^\x1f]*|run)$`)
)

// The shell is the judge: each program that it can find records its arguments, and the folder is compared afterwards.
func TestARealShellDoesOnlyWhatThePatternsAllow(t *testing.T) {
	patterns := []string{"look *", "vcs status", "vcs show:*", "./run", "echo *", "test *", "[ *", "cd *", "printf *", "read *", "eval *"}
	bin, work, record := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "record")
	require.NoError(t, os.Mkdir(filepath.Join(work, "sub"), 0o755))
	for name, path := range map[string]string{
		"look": bin + "/look", "vcs": bin + "/vcs", "bad": bin + "/bad", "run": work + "/run", "another-run": work + "/sub/run",
	} {
		script := "#!/bin/sh\ncall=" + name + "; for arg; do call=\"$call\x1f$arg\"; done; printf '%s\\0' \"$call\" >>" + record + "\n"
		require.NoError(t, os.WriteFile(path, []byte(script), 0o755))
	}
	for _, name := range []string{"file", "push", "-v", "a[$(bad)]"} {
		require.NoError(t, os.WriteFile(filepath.Join(work, name), []byte("x"), 0o644))
	}
	before, random, started := snapshot(t, work), rand.New(rand.NewPCG(1, 1)), 0

	for ran := map[string]bool{}; len(ran) < *lines; {
		text := programs[random.IntN(len(programs))] + " "
		for range 1 + random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		if ran[text] || !Allows(patterns, Line{Text: text}) {
			continue
		}
		ran[text] = true
		for _, shell := range []string{"bash", "sh"} {
			require.NoError(t, os.WriteFile(record, nil, 0o644))
			cmd := exec.CommandContext(t.Context(), shell, "-c", text)
			cmd.Dir, cmd.Env = work, []string{"PATH=" + bin, "HOME=" + work, "V=push -v a[$(bad)]", "W=a[$(bad)]", "LC_ALL=C"}
			output, _ := cmd.CombinedOutput() // a command may fail
			require.NotContains(t, string(output), "not found", "%s looked for a program in %q", shell, text)
			calls, err := os.ReadFile(record)
			require.NoError(t, err)
			for call := range strings.FieldsFuncSeq(string(calls), func(r rune) bool { return r == 0 }) {
				require.Regexp(t, allowedCall, strings.ReplaceAll(call, "\n", " "), "%s ran it for %q", shell, text)
				started++
			}
			require.Equal(t, before, snapshot(t, work), "%s wrote for %q", shell, text)
		}
	}
	assert.Greater(t, started, *lines/2, "too few lines started a program for the test to mean anything")
}

func snapshot(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		files[path] = string(content)
		return err
	}))
	return files
}
