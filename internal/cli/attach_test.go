package cli

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
)

// withStdin returns an app whose standard input is a pipe that holds some text.
func withStdin(t *testing.T, text string) *app {
	in, out, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = in.Close() })
	go func() {
		_, _ = io.WriteString(out, text) // the reader may stop early
		_ = out.Close()
	}()
	return &app{in: in, kube: genericclioptions.NewConfigFlags(false)}
}

func TestEveryAttachmentIsCheckedBeforeAnythingIsSent(t *testing.T) {
	t.Chdir(t.TempDir())
	var many []string
	for i := range live.MaxAttachments + 1 {
		many = append(many, fmt.Sprint(i))
		require.NoError(t, os.WriteFile(many[i], nil, 0o600))
	}
	require.NoError(t, errors.Join(os.WriteFile("large", nil, 0o600), os.Truncate("large", live.MaxAttachmentBytes+1)))
	for says, flags := range map[string]turnFlags{
		"absent":               {attach: []string{"0", "absent"}},
		"kubectl parley cp":    {attach: []string{"."}},
		"nor a pipe":           {attach: []string{os.DevNull}},
		"32 MiB":               {attach: []string{"large"}},
		"stdin has more than":  {attach: []string{"-"}},
		"at most 32":           {attach: many},
		"only once":            {attach: []string{"-", "-"}},
		"both the prompt and ": {attach: []string{"-"}, file: "-"},
	} {
		_, err := withStdin(t, strings.Repeat("x", live.MaxAttachmentBytes+1)).entry(t.Context(), []string{"Look."}, &flags)
		assert.ErrorContains(t, err, says)
		assert.Equal(t, exitUsage, statusOf(err), says)
	}
}

func TestAttachmentsNeedNoPrompt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a,b.log")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for _, test := range []struct{ stdin, attach, prompt string }{
		{"", file, client.AttachmentsOnlyPrompt}, {"Piped.", file, "Piped."}, {"content", "-", client.AttachmentsOnlyPrompt},
	} {
		entry, err := withStdin(t, test.stdin).entry(t.Context(), nil, &turnFlags{attach: []string{test.attach}})
		require.NoError(t, err)
		assert.Equal(t, test.prompt, entry.Prompt)
		assert.Len(t, entry.files, 1)
	}
}

func TestAnAttachmentIsChosenByItsNameOrItsDigest(t *testing.T) {
	file := func(name, digit string) attached {
		return attached{Attachment: live.Attachment{Name: name, Digest: "sha256:" + strings.Repeat(digit, 64)}}
	}
	files := []attached{file("same", "1"), file("same", "1"), file("changed", "2"), file("changed", "3")}
	for wanted, want := range map[string]attached{"same": files[0], "222222222222": files[2], files[3].Digest: files[3]} {
		found, err := chooseAttachment(files, wanted)
		require.NoError(t, err)
		assert.Equal(t, want, *found)
	}
	_, err := chooseAttachment(files, "changed")
	assert.ErrorContains(t, err, "222222222222 or 333333333333")
	_, err = chooseAttachment(files, "2")
	assert.ErrorIs(t, err, client.ErrNotFound)
}

func TestCopyTellsADriveFromASession(t *testing.T) {
	drive := func(name string) string { return name[:2*strings.Count(name[1:min(2, len(name))], ":")] }
	for line, want := range map[string][2]location{
		`C:\src fix:src`:     {{"", `C:\src`}, {"fix", "src"}},
		`fix:src c:/src`:     {{"fix", "src"}, {"", "c:/src"}},
		`c:\src s:src`:       {{"", `c:\src`}, {"s", "src"}},
		`s:src c:\src`:       {{"s", "src"}, {"", `c:\src`}},
		`s:src .`:            {{"s", "src"}, {"", "."}},
		`./a:b fix:`:         {{"", "./a:b"}, {"fix", ""}},
		`\\?\C:\src fix:a:b`: {{"", `\\?\C:\src`}, {"fix", "a:b"}},
	} {
		first, second, _ := strings.Cut(line, " ")
		source, target := locate(first, second, drive)
		assert.Equal(t, want, [2]location{source, target}, line)
	}
}

// answers is a workspace in which a path is a folder (nil), a file (ErrInvalid) or, if it is not listed, absent.
type answers struct {
	listings
	errs map[string]error
}

func (a answers) ListFiles(_ context.Context, folder string) (*live.Directory, error) {
	if err, listed := a.errs[folder]; listed {
		return &live.Directory{}, err
	}
	return nil, client.ErrNotFound
}

func TestACopyIntoTheWorkspaceLandsWhereCpWouldPutIt(t *testing.T) {
	to := answers{errs: map[string]error{".": nil, "dir": nil, "file": client.ErrInvalid}}
	for _, test := range []struct {
		name, target string
		isFolder     bool
		// want is "" for a refusal.
		want string
	}{
		{"a", "", false, "a"}, {"a", "/workspace/dir", true, "dir/a"}, {"a", "new", true, "new"}, {"a", "new/", false, "new/a"},
		{"a", "file", false, "file"}, {".", "dir", true, "dir"}, {"..", "dir", true, "dir"}, {"", "new", false, "new"},
		{"a", "file", true, ""}, {"a", "file/", false, ""}, {"", "dir", false, ""}, {"a", "../x", false, ""}, {"a", "/etc", false, ""},
	} {
		got, err := destination(t.Context(), to, test.target, test.name, test.isFolder)
		assert.Equal(t, test.want, got, test)
		assert.Equal(t, test.want == "", err != nil, test)
	}
}

func TestAPackedFolderHoldsNothingFromOutsideIt(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(os.Mkdir("d", 0o700), os.WriteFile("d/caf\xe9", []byte("x"), 0o500),
		os.Symlink("..", "up")))
	socket, err := net.Listen("unix", "socket")
	require.NoError(t, err)
	defer socket.Close()
	root, err := os.OpenRoot(".")
	require.NoError(t, err)
	defer root.Close()
	var stream, notes bytes.Buffer
	require.NoError(t, (&treePack{copyReport{app: &app{err: &notes}}, root, tar.NewWriter(&stream)}).pack())

	packed := map[string]string{}
	for entries := tar.NewReader(&stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		packed[header.Name] = header.FileInfo().Mode().String()[:4] + header.Linkname
	}
	assert.Equal(t, map[string]string{".": "drwx", "d": "drwx", "d/caf\xe9": "-r-x", "up": "Lrwx.."}, packed)
	assert.Contains(t, notes.String(), "skipped socket: ")
}
