package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
)

func TestAPromptIsReadHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{
		"é\nb", "é\nb\n\n", "\ufeffé\r\nb\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b",
	} {
		prompt, err := readPrompt(strings.NewReader(saved))
		require.NoError(t, err)
		assert.Equal(t, "é\nb", prompt)
	}
	for saved, says := range map[string]string{"a\ncaf\xe9": "line 2", "a\x00b\x00": "line 1", strings.Repeat("x", 1<<20): "256 KiB"} {
		_, err := readPrompt(strings.NewReader(saved))
		assert.ErrorContains(t, err, says)
		assert.Equal(t, exitUsage, statusOf(err))
	}
}

func TestASchemaIsReadHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{
		"\ufeff{\r\n\t\"a\": \"b\\n\"\r\n}\r\n", "\ufeff# why\r\na: |\r\n  b\r\n", "\xff\xfea\x00:\x00 \x00|\x00\n\x00 \x00b\x00\n\x00",
	} {
		schema, err := readSchema(strings.NewReader(saved))
		require.NoError(t, err)
		assert.JSONEq(t, `{"a":"b\n"}`, string(schema))
	}
	for saved, says := range map[string]string{
		"": "not an object", "[]": "not an object", "{\"a\":\n[1}": "line", "a: 1\na: 2": "already set",
		"a: " + strings.Repeat("x", 64<<10): "64 KiB", strings.Repeat(" ", 2<<20): "64 KiB",
	} {
		_, err := readSchema(strings.NewReader(saved))
		assert.ErrorContains(t, err, says)
	}
}

func TestAPatchFileIsTriedWithoutBeingTouched(t *testing.T) {
	folder := t.TempDir()
	for _, path := range []string{"-", folder, filepath.Join(folder, "absent", "fix.patch")} {
		assert.Equal(t, exitUsage, statusOf(checkPatchFile(path)), path)
	}
	require.NoError(t, checkPatchFile(filepath.Join(folder, "fix.patch")))
	assert.Empty(t, namesIn(t, folder))
}

func TestAPromptThatNeverComesCanBeInterrupted(t *testing.T) {
	in, silent, err := os.Pipe()
	require.NoError(t, err)
	defer silent.Close()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(signalError(2))
	_, err = (&app{in: in}).prompt(ctx, nil, "")
	assert.Equal(t, 130, statusOf(err))
}

func TestWrongUsageIsToldBeforeTheClusterIsAsked(t *testing.T) {
	for line, says := range map[string]string{
		"bogus": "unknown command", "run": "takes AGENT [PROMPT]", "run a b c": "got 3 arguments", "logs s -o wide": "json or yaml",
		"run a b --permissions=All": "ReadOnly", "send s p --stream -o json": "stream", "close s --timeout=-1s": "negative",
		"send s p --stream --schema x": "stream", "close s --\x1b[2J": "␛[2J",
		"run a b --storage-size 1e999999999": "16Mi to 64Ti", "chat a --ttl 30d": "or the word never", "fork s --idle-timeout 0": "from 1s",
		"import f --label parley.dev/origin=x": "reserved", "run a b --label team": "key=value", "list -l a=(": "--selector",
		"usage --by team": "user, agent, model, day", "usage --since 12h": "whole days", "usage --since 9999-01-01": "not begun",
		"usage -o wide": "csv", "share": "takes SESSION", "memory forget": "unknown command",
		"shell": "takes SESSION", "shell s ls": "after --", "shell -- ls": "takes SESSION",
	} {
		var out, errOut strings.Builder
		args := append([]string{"kubectl-parley", "--kubeconfig", filepath.Join(t.TempDir(), "none")}, strings.Fields(line)...)
		assert.Equal(t, exitUsage, Main(t.Context(), args, nil, &out, &errOut), line)
		assert.Contains(t, errOut.String(), says)
		assert.Empty(t, out.String())
	}
}

func TestEveryVerbHasAnExampleCompletionAndAPlaceInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/kubectl-parley.md")
	require.NoError(t, err)
	for _, verb := range (&app{kube: genericclioptions.NewConfigFlags(false)}).root().Commands() {
		assert.Contains(t, verb.Example, "kubectl parley "+verb.Name())
		assert.NotNil(t, verb.ValidArgsFunction, verb.Name())
		assert.Contains(t, strings.ReplaceAll(string(manual), `\|`, "|"), "`"+verb.Use+"`")
	}
}

func TestYAMLKeepsAValueAndShowsNoControlCharacter(t *testing.T) {
	for _, text := range []string{"yes", "a\nb 👍", "\x1b[2J\u009b\u0085\x7f", "\u202e👍"} {
		var out strings.Builder
		require.NoError(t, encode(&out, formatYAML, "", live.Message{Text: text}))
		assert.NotRegexp(t, `[\x1b\x7f-\x{9f}\x{202e}]`, out.String())
		var back live.Message
		require.NoError(t, yaml.Unmarshal([]byte(out.String()), &back))
		assert.Equal(t, text, back.Text)
	}
}

func TestAPatchLeavesOutWhatGitWouldGetWrong(t *testing.T) {
	file := func(path, change string) live.FileChange {
		return live.FileChange{Path: path, Change: change, Diff: path + " " + change + "\n"}
	}
	patch, lacks := (&changes{Truncated: true, Files: []live.FileChange{
		file("kept", "Created"), file("scratch", "Created"), file("old", "Modified"),
		file("gone", "Deleted"), {Path: "big", Change: "Modified", NoDiff: "too large"},
		file("kept", "Modified"), file("scratch", "Deleted"), file("old", "Deleted"), file("big", "Modified"),
	}}).patch()
	assert.Equal(t, "kept Created\nkept Modified\ngone Deleted\n", patch)
	require.Len(t, lacks, 3)
	assert.Equal(t, []string{"old: changed in one turn and deleted in another", "big: too large"}, lacks[:2])
}

// listings is a sandbox that says what it likes. Each file holds its own path, and one named "cut" breaks off.
type listings map[string][]live.File

func (l listings) ListFiles(_ context.Context, folder string) (*live.Directory, error) {
	if entries, ok := l[path.Base(folder)]; ok {
		return &live.Directory{Entries: entries}, nil
	}
	return nil, client.ErrInvalid
}

func (l listings) OpenFile(_ context.Context, file string) (io.ReadCloser, error) {
	if path.Base(file) == "cut" {
		return io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
	}
	return io.NopCloser(strings.NewReader(file)), nil
}

func namesIn(t *testing.T, folder string) (names []string) {
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestACopyWritesNothingOutsideItsTarget(t *testing.T) {
	outside := t.TempDir()
	target, precious := filepath.Join(outside, "target"), filepath.Join(outside, "precious")
	require.NoError(t, errors.Join(
		os.Mkdir(target, 0o700), os.WriteFile(precious, []byte("mine"), 0o600),
		os.Symlink(precious, filepath.Join(target, "link")), os.Symlink(precious,
			filepath.Join(target, "single")), os.Symlink("..", filepath.Join(target, "up")),
	))
	from := listings{
		".": {
			{Name: "up", Type: live.TypeDirectory}, {Name: "..", Type: live.TypeDirectory},
			{Name: "loop", Type: live.TypeDirectory}, {Name: "\x1b[2J", Type: live.TypeSymlink},
		},
		"up":   {{Name: "precious", Type: live.TypeFile}},
		"loop": {{Name: "loop", Type: live.TypeDirectory}},
	}
	for _, name := range []string{"../precious", precious, "up/precious", "", ".", "link", "cut", "good"} {
		from["."] = append(from["."], live.File{Name: name, Type: live.TypeFile})
	}
	var notes strings.Builder
	a := &app{err: &notes}
	assert.Equal(t, exitIncomplete, statusOf(a.copy(t.Context(), from, "", target)))
	require.NoError(t, a.copy(t.Context(), from, "single", target))

	assert.Equal(t, []string{"precious", "target"}, namesIn(t, outside))
	assert.Equal(t, []string{"good", "link", "loop", "single", "up"}, namesIn(t, target))
	content, err := os.ReadFile(precious)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(content))
	assert.Contains(t, notes.String(), "skipped ␛[2J")
	assert.Contains(t, notes.String(), "could not copy cut")
}

func TestASaveThatFailsLeavesTheOldFile(t *testing.T) {
	folder := t.TempDir()
	name := filepath.Join(folder, "archive")
	require.NoError(t, save(name, 0o600, download(t.Context(), listings{}, "old")))
	require.ErrorIs(t, save(name, 0o600, download(t.Context(), listings{}, "cut")), io.ErrUnexpectedEOF)
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	assert.Equal(t, "old", string(content))
	assert.Equal(t, []string{"archive"}, namesIn(t, folder))
}
