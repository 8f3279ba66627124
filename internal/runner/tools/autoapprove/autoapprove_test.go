package autoapprove

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var patterns = []string{
	"git status", "git log *", "ls *", "cat *", "cd *", "echo *", "npm run test:*", "make * check", "./build.sh", "/bin/true",
	"test *", "[ *", "printf *", "read *", "eval *", "export *", "command *",
}

func TestWhatPeopleTypeRunsUnasked(t *testing.T) {
	for _, text := range []string{
		"git status", "  git\tstatus\n", `"git" 'status'`, `g\it status`, "ls", "ls -la *.go ~/src", `ls "$HOME" ${PWD}/x`,
		"git log --format='%h $(x)' -3 HEAD@{1}", "git log a..b", `echo "a,{b}" $?`, `echo "5$"`, "echo 'a # b' c#d",
		"cd pkg && ls | cat; git status || echo no", "ls 2>&1 >/dev/null", "ls 2>>/dev/null >&2", "cat <notes.txt",
		"npm run test:unit", "make all check", "./build.sh", "cd pkg; /bin/true", "[ -f go.mod ] && ls", "test -d 'a b'", "ls 'año 日本'",
	} {
		assert.True(t, Allows(patterns, Line{Text: text}), text)
	}
}

func TestWhatCannotBeProvedAsks(t *testing.T) {
	for kind, texts := range map[string][]string{
		"no pattern": {
			"", " ", "rm x", "git", "git status -s", "git push", "lsblk", "/bin/ls", "ls; rm x", "ls | sh", "ls && rm x", "ls\nrm x",
			"npm run test:unit x", "make check", "make a b check", "'git status'", "git 'status '",
		},
		"a word that expands": {"l? x", "$X status", "git statu[s]", "git $X", "npm run test:*", "make * check", "make ~ check"},
		"substitution": {
			"ls $(rm x)", "ls `rm x`", `ls "$(rm x)"`, "cat <(rm x)", "ls >(rm x)", "echo $((a[0]))", "echo $[a]", "echo ${x@P}", "echo ${x:=y}",
			"echo ${!x}", "echo ${a[b]}", "echo ${ rm x; }", "echo {Z..a}rm{Z..a}", "echo {$,}{x}", `echo $'\n'`, `echo $"x"`, "ls @(x)",
			"ls {a['$(rm x)']}>/dev/null", `ls {PATH["0"]}</dev/null`,
		},
		"a write": {
			"ls >x", "ls >>x", "ls >|x", "ls <>x", "ls >&x", "ls 2>x", "ls &>x", "ls >/dev/null/../../x", "ls >$X", ">x", "ls {fd}>/dev/null",
			"cat <<E\nx\nE", "cat <<<x", "cat </dev/tcp/host/80", `cat </dev/"tcp"/host/80`, "cat <$X",
		},
		"another reading in sh":   {"ls &>/dev/null rm x", "ls |& cat", "ls 10>/dev/null"},
		"another reading in bash": {"ls \r#; rm x", "ls 'a'#b; rm x", "ls # a\\\nrm x", "ls \\\n-l", "ls\x00; rm x", "ls \\"},
		"more than a command": {
			"X=1 ls", "PATH=.; ls", "ls &", "(ls)", "{ ls; }", "! ls", "time ls", "ls() { rm x; }; ls", "for x in a; do ls; done", "[[ -f x ]]",
			"coproc ls", "ls 'unclosed", "ls " + strings.Repeat("x", maxLineBytes),
		},
		"a builtin that runs or assigns": {
			"printf -v 'a[$(rm x)]' 1", "printf %n PATH", "read PATH", "eval ls", "export PATH=.", `\export PATH=.`, "command rm x",
			"test -v 'a[$(rm x)]'", "[ -v 'a[$(rm x)]' ]", "test $X", "test *",
		},
		"another folder's program": {"cd /tmp && ./build.sh"},
	} {
		for _, text := range texts {
			assert.False(t, Allows(patterns, Line{Text: text}), "%s: %q", kind, text)
		}
	}
	assert.False(t, Allows(patterns, Line{Text: "./build.sh", Elsewhere: true}))
	assert.True(t, Allows(patterns, Line{Text: "git status", Elsewhere: true}))
	assert.False(t, Allows(nil, Line{Text: "ls"}))
}
