package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/sandbox"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type box struct {
	*sandboxtest.Box
	t *testing.T
}

func start(t *testing.T) box {
	t.Parallel()
	return box{sandboxtest.Start(t), t}
}

func request[Input any](input Input) sandbox.Request {
	args, err := json.Marshal(input)
	if err != nil {
		panic(err)
	}
	tool := map[string]string{
		"sandbox.ReadFile": sandbox.ToolReadFile, "sandbox.WriteFile": sandbox.ToolWriteFile, "sandbox.EditFile": sandbox.ToolEditFile,
		"sandbox.ListDir": sandbox.ToolListDir, "sandbox.GlobSearch": sandbox.ToolGlobSearch, "sandbox.GrepSearch": sandbox.ToolGrepSearch,
		"sandbox.Bash": sandbox.ToolBash,
	}[fmt.Sprintf("%T", input)]
	return sandbox.Request{Op: sandbox.OpCall, Tool: tool, Args: args, Agent: "coder", Timeout: time.Minute}
}

func (b box) do(r sandbox.Request) sandbox.Reply {
	b.t.Helper()
	reply, err := b.Do(context.Background(), r, func(string) {})
	require.NoError(b.t, err)
	return reply
}

func (b box) ok(input any) string {
	b.t.Helper()
	reply := b.do(request(input))
	require.False(b.t, reply.IsError, reply.Output)
	return reply.Output
}

func (b box) fails(input any, want string) {
	b.t.Helper()
	reply := b.do(request(input))
	assert.True(b.t, reply.IsError, "%+v gave %q", input, reply.Output)
	assert.Contains(b.t, reply.Output, want, "%+v", input)
}

func (b box) path(name string) string { return filepath.Join(b.Workspace, name) }

func TestEverySpellingOfAPathReachesTheSameFile(t *testing.T) {
	b := start(t)
	assert.Equal(t, "Wrote 7 bytes to a/b/c.txt.", b.ok(sandbox.WriteFile{Path: "a/b/c.txt", Content: "héllo\n"}))
	for _, path := range []string{"a/b/c.txt", "./a//b/c.txt", "a/../a/b/c.txt", "/workspace/a/b/c.txt", b.path("a/b/c.txt")} {
		assert.Equal(t, "héllo\n", b.ok(sandbox.ReadFile{Path: path}), path)
	}
}

func TestFileToolsReachNothingOutsideTheWorkspace(t *testing.T) {
	b := start(t)
	outside := filepath.Join(filepath.Dir(b.Workspace), "workspace-other")
	require.NoError(t, os.Mkdir(outside, 0o755))
	require.NoError(t, os.WriteFile(outside+"/note", []byte("private"), 0o644))
	require.NoError(t, os.Symlink(outside, b.path("absolute")))
	require.NoError(t, os.Symlink("../workspace-other", b.path("relative")))
	require.NoError(t, os.Symlink("../workspace-other/note", b.path("note")))

	for _, dir := range []string{outside, "../workspace-other", "/workspace/../workspace-other", "absolute", "relative"} {
		b.fails(sandbox.ListDir{Path: dir}, "Error: ")
		b.fails(sandbox.GlobSearch{Path: dir, Pattern: "*"}, "Error: ")
		b.fails(sandbox.WriteFile{Path: dir + "/new/file"}, "Error: ")
	}
	for _, file := range []string{outside + "/note", "../workspace-other/note", "absolute/note", "relative/note", "note"} {
		b.fails(sandbox.ReadFile{Path: file}, "Error: ")
		b.fails(sandbox.WriteFile{Path: file, Content: "spoilt"}, "Error: ")
		b.fails(sandbox.EditFile{Path: file, OldText: "private", NewText: "spoilt"}, "Error: ")
	}
	assert.Equal(t, "No matches.", b.ok(sandbox.GrepSearch{Pattern: "private"}))
	assert.Equal(t, "private", b.Read("../workspace-other/note"))
	assert.NoDirExists(t, outside+"/new")
}

func TestReadFileGivesTheLinesAskedFor(t *testing.T) {
	b := start(t)
	b.Write("f", "1\n2\n3\n4")
	b.Write("empty", "")

	assert.Equal(t, "2\n3\n[The file goes on: read from offset 4.]", b.ok(sandbox.ReadFile{Path: "f", Offset: 2, Limit: 2}))
	assert.Equal(t, "3\n4", b.ok(sandbox.ReadFile{Path: "f", Offset: 3, Limit: 2}))
	assert.Empty(t, b.ok(sandbox.ReadFile{Path: "empty"}))
	b.fails(sandbox.ReadFile{Path: "f", Offset: 5}, "f has only 4 lines")
	b.fails(sandbox.ReadFile{Path: "f", Limit: -1}, "negative")
}

func TestPagesOfALongFileAddUpToIt(t *testing.T) {
	b := start(t)
	var content, joined strings.Builder
	for i := range 9000 {
		fmt.Fprintf(&content, "line %d é\n", i)
	}
	b.Write("long", content.String())

	for offset, more := 1, true; more; {
		var page, next string
		page, next, more = strings.Cut(b.ok(sandbox.ReadFile{Path: "long", Offset: offset}), "[The file goes on: read from offset ")
		joined.WriteString(page)
		_, _ = fmt.Sscan(strings.TrimSuffix(next, ".]"), &offset)
	}
	assert.Equal(t, content.String(), joined.String())
}

func TestHugeLineIsCutAndTheNextCanBeRead(t *testing.T) {
	b := start(t)
	b.Write("f", strings.Repeat("€", 100_000)+"\nsecond\n")

	page := b.ok(sandbox.ReadFile{Path: "f"})

	assert.Regexp(t, `^€+\n\[Line 1 is cut at \d+ bytes.\]\n\[The file goes on: read from offset 2.\]$`, page)
	assert.Equal(t, "second\n", b.ok(sandbox.ReadFile{Path: "f", Offset: 2}))
}

func TestWhatIsNotATextFileIsRefusedWithoutBlocking(t *testing.T) {
	b := start(t)
	b.Write("dir/binary", "a\x00b")
	require.NoError(t, syscall.Mkfifo(b.path("pipe"), 0o644))
	require.NoError(t, os.Symlink("loop", b.path("loop")))

	b.fails(sandbox.ReadFile{Path: "dir/binary"}, "binary file")
	b.fails(sandbox.ListDir{Path: "pipe"}, "not a directory")
	for path, want := range map[string]string{"dir": "is a folder", "": "is a folder", "pipe": "not a regular file", "loop": "too many levels"} {
		b.fails(sandbox.ReadFile{Path: path}, want)
		b.fails(sandbox.WriteFile{Path: path}, want)
		b.fails(sandbox.EditFile{Path: path, OldText: "a"}, want)
	}
	assert.Equal(t, "No matches.", b.ok(sandbox.GrepSearch{Pattern: "a"}))
}

func TestWriteFileDoesNotTakeAFoldersNameForAFiles(t *testing.T) {
	b := start(t)
	b.fails(sandbox.WriteFile{Path: "new/"}, "folder")
	assert.NoFileExists(t, b.path("new"))
}

func TestWritingKeepsTheModeAndTheLinkAndLeavesNothingElse(t *testing.T) {
	b := start(t)
	b.Write("bin/script", "old")
	require.NoError(t, os.Chmod(b.path("bin/script"), 0o750))
	require.NoError(t, os.Symlink("bin/script", b.path("link")))

	b.ok(sandbox.WriteFile{Path: "link", Content: "new"})
	b.ok(sandbox.EditFile{Path: "link", OldText: "new", NewText: "newer"})

	assert.Equal(t, "newer", b.Read("bin/script"))
	info, err := os.Stat(b.path("bin/script"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o750, info.Mode())
	assert.Equal(t, "bin/script\nlink\n", b.ok(sandbox.GlobSearch{Pattern: "**"}))
}

func TestEditFileChangesOnlyWhatIsUnambiguous(t *testing.T) {
	b := start(t)
	b.Write("f", "one two two aaa")

	b.fails(sandbox.EditFile{Path: "f", OldText: "two", NewText: "2"}, "occurs 2 times")
	b.fails(sandbox.EditFile{Path: "f", OldText: "aa", NewText: "b"}, "more than once")
	b.fails(sandbox.EditFile{Path: "f", OldText: "three"}, "does not occur")
	b.fails(sandbox.EditFile{Path: "f", NewText: "x"}, "old_text is empty")
	b.fails(sandbox.EditFile{Path: "absent", OldText: "x"}, "no such file")
	assert.Equal(t, "one two two aaa", b.Read("f"))

	b.ok(sandbox.EditFile{Path: "f", OldText: "one ", NewText: ""})
	assert.Equal(t, "Replaced 2 occurrence(s) in f.", b.ok(sandbox.EditFile{Path: "f", OldText: "two", NewText: "2", ReplaceAll: true}))
	assert.Equal(t, "2 2 aaa", b.Read("f"))
}

func TestEditFileKeepsLineEndingsAndBytesThatAreNotText(t *testing.T) {
	b := start(t)
	b.Write("f", "caf\xe9\r\nb\r\nc\r\n")
	b.ok(sandbox.EditFile{Path: "f", OldText: "b\nc", NewText: "x\ny\r\nz"})
	assert.Equal(t, "caf\xe9\r\nx\r\ny\r\nz\r\n", b.Read("f"))
}

func TestEditFileRefusesToMakeAHugeFile(t *testing.T) {
	b := start(t)
	b.Write("f", strings.Repeat("a", 1<<16))
	b.fails(sandbox.EditFile{Path: "f", OldText: "a", NewText: strings.Repeat("b", 1<<16), ReplaceAll: true}, "up to 16 MiB")
}

func TestListDirSortsAndMarksFolders(t *testing.T) {
	b := start(t)
	assert.Equal(t, "The folder is empty.", b.ok(sandbox.ListDir{}))
	for _, name := range []string{"z", "m/inner", ".hidden"} {
		b.Write(name, "")
	}
	assert.Equal(t, ".hidden\nm/\nz\n", b.ok(sandbox.ListDir{Path: "/workspace"}))
	assert.Equal(t, "inner\n", b.ok(sandbox.ListDir{Path: "m/"}))
	b.fails(sandbox.ListDir{Path: "absent"}, "no such file")
}

func (b box) plantTree() {
	b.Write("main.go", "package main\r\n// Needle\n")
	b.Write("pkg/a.go", "package pkg\nneedle := 1")
	b.Write("pkg/deep/b.txt", "a needle\n")
	b.Write(".git/c.go", "needle\n")
}

func TestGlobSearchFindsFilesOutsideGit(t *testing.T) {
	b := start(t)
	b.plantTree()
	for input, want := range map[sandbox.GlobSearch]string{
		{Pattern: "**/*.go"}:                          "main.go\npkg/a.go\n",
		{Pattern: "./*.go"}:                           "main.go\n",
		{Pattern: "*.go", Path: "pkg"}:                "pkg/a.go\n",
		{Pattern: "/workspace/pkg/**/*.{go,txt}"}:     "pkg/a.go\npkg/deep/b.txt\n",
		{Pattern: "/workspace/pkg/*.go", Path: "pkg"}: "pkg/a.go\n",
		{Pattern: "*", Path: ".git"}:                  ".git/c.go\n",
		{Pattern: "*.rs"}:                             "No matches.",
	} {
		assert.Equal(t, want, b.ok(input), "%+v", input)
	}
	b.fails(sandbox.GlobSearch{Pattern: "[a"}, "not a valid glob")
	b.fails(sandbox.GlobSearch{Pattern: "*", Path: "absent"}, "no such file")
}

func TestGrepSearchShowsPathLineAndText(t *testing.T) {
	b := start(t)
	b.plantTree()
	for input, want := range map[sandbox.GrepSearch]string{
		{Pattern: "needle"}: "pkg/a.go:2:needle := 1\npkg/deep/b.txt:1:a needle\n",
		{Pattern: "needle", IgnoreCase: true, Glob: "*.go"}:           "main.go:2:// Needle\npkg/a.go:2:needle := 1\n",
		{Pattern: "needle", Path: "pkg", Glob: "deep/*"}:              "pkg/deep/b.txt:1:a needle\n",
		{Pattern: "needle", Path: "pkg", Glob: "/workspace/pkg/*.go"}: "pkg/a.go:2:needle := 1\n",
		{Pattern: "main$", Path: "main.go"}:                           "main.go:1:package main\n",
		{Pattern: "thread"}:                                           "No matches.",
	} {
		assert.Equal(t, want, b.ok(input), "%+v", input)
	}
	b.fails(sandbox.GrepSearch{Pattern: "("}, "missing closing )")
}

func TestSearchSaysWhereItStopped(t *testing.T) {
	b := start(t)
	b.Write("a", strings.Repeat("x\n", 1200))
	b.Write("b", "x\n")
	b.Write("wide", "y"+strings.Repeat("é", 5000))

	assert.True(t, strings.HasSuffix(b.ok(sandbox.GrepSearch{Pattern: "x"}), "\na:1000:x\n[Stopped at 1000 matches: narrow the search.]"))
	assert.Regexp(t, `^wide:1:yé{198}\.\.\.\n$`, b.ok(sandbox.GrepSearch{Pattern: "y"}))
}

func TestUnknownToolAndMistypedArgumentsAreErrorResults(t *testing.T) {
	b := start(t)
	r := request(sandbox.ReadFile{})
	r.Args = json.RawMessage(`{"path":1}`)
	assert.Contains(t, b.do(r).Output, "Error: bad arguments")
	r.Tool = "teleport"
	assert.Equal(t, `Error: the sandbox has no tool "teleport"`, b.do(r).Output)
}
