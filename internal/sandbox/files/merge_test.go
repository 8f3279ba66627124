package files

import (
	"archive/tar"
	"context"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/sandboxclient"
)

// mergeInto copies files whose content is "new", and folders, whose names end in a slash, with mode 0500.
func (b *box) mergeInto(target string, names ...string) error {
	unpacking, err := await(b.t, func(ctx context.Context) (*sandboxclient.Unpacking, error) { return b.Merge(ctx, target) })
	if err != nil {
		return err
	}
	for _, name := range names {
		header, content := &tar.Header{Typeflag: tar.TypeReg, Name: sandbox.MergeRoot + "/" + name, Mode: 0o500, Size: 3}, "new"
		if folder, ok := strings.CutSuffix(header.Name, "/"); ok {
			header.Typeflag, header.Name, header.Size, content = tar.TypeDir, folder, 0, ""
		}
		require.NoError(b.t, unpacking.Add(header, strings.NewReader(content)))
	}
	return unpacking.Commit()
}

func TestAMergeKeepsOtherFilesAndTheModesOfFoldersThatExist(t *testing.T) {
	b := newBox(t)
	require.NoError(t, b.root.MkdirAll("app/real", 0o755))
	for _, name := range []string{"app/kept", "app/replaced"} {
		require.NoError(t, b.root.WriteFile(name, []byte("old"), 0o444))
	}
	require.NoError(t, b.root.Symlink("/workspace/app/real", "app/folder"))
	require.NoError(t, b.root.Symlink("kept", "app/link"))

	require.NoError(t, b.mergeInto("app", "", "replaced", "link", "folder/", "folder/a", "fresh/", "fresh/deep/", "fresh/deep/b"))
	for name, want := range map[string]string{"kept": "old", "replaced": "new", "link": "new", "real/a": "new", "fresh/deep/b": "new"} {
		assert.Equal(t, want, b.text("app/"+name), name)
	}
	for name, want := range map[string]fs.FileMode{".": 0o755, "real": 0o755, "replaced": 0o500, "fresh": 0o500, "fresh/deep": 0o500} {
		info, err := b.root.Stat("app/" + name)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestAMergeThatFailsChangesNothing(t *testing.T) {
	b := newBox(t)
	require.NoError(t, b.root.WriteFile("a", []byte("old"), 0o644))
	require.NoError(t, b.root.WriteFile("file", []byte("old"), 0o644))
	require.NoError(t, b.root.Mkdir("locked", 0o555))
	require.NoError(t, b.root.Symlink("../homes", "out"))
	before := survey(t, b.root.Name())
	for last, want := range map[string]string{
		"locked/x": "locked/x: permission denied",
		"locked":   "locked is a folder",
		"file/x":   "file is a file",
		"out/x":    "outside /workspace",
	} {
		require.ErrorContains(t, b.mergeInto(".", "a", "b/new", last), want)
		assert.Equal(t, before, survey(t, b.root.Name()), last)
	}
	require.ErrorContains(t, b.mergeInto("out/deeper", "a"), "outside /workspace")
	assert.Empty(t, survey(t, b.homes.Name()))
}
