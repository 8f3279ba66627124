package filetree

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/protocol/snapshot"
)

const user = 65534

// mount returns a tree whose root is as the kubelet makes it for a pod with an fsGroup.
func mount(t *testing.T) Tree {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files to other users")
	}
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	require.NoError(t, os.Chown(dir, 0, user))
	require.NoError(t, unix.Chmod(dir, 0o2775))
	return Tree{Name: "workspace", Dir: dir}
}

// asUser binds the whole process, so no test in this package may be parallel.
func asUser(t *testing.T, work func()) {
	require.NoError(t, syscall.Setegid(user))
	require.NoError(t, syscall.Seteuid(user))
	defer func() {
		require.NoError(t, syscall.Seteuid(0))
		require.NoError(t, syscall.Setegid(0))
	}()
	work()
}

func TestATreeMovesBetweenRootsThatAreNotOurs(t *testing.T) {
	from, to := mount(t), mount(t)
	modes := map[string]uint32{"inherited": 0o2755, "plain": 0o755}
	asUser(t, func() {
		for name, mode := range modes {
			require.NoError(t, os.Mkdir(filepath.Join(from.Dir, name), 0o755))
			require.NoError(t, unix.Chmod(filepath.Join(from.Dir, name), mode))
		}
		require.NoError(t, unix.Setxattr(from.Dir, "user.note", []byte("kept"), 0))
		var data bytes.Buffer
		require.NoError(t, Pack(tar.NewWriter(&data), from))
		require.NoError(t, Clear(to))
		require.NoError(t, Unpack(tar.NewReader(&data), to))
		require.NoError(t, Sync(to))
	})
	modes["."] = 0o2775
	for name, mode := range modes {
		var stat unix.Stat_t
		require.NoError(t, unix.Lstat(filepath.Join(to.Dir, name), &stat))
		assert.Equal(t, mode, stat.Mode&modeBits, name)
	}
	size, err := unix.Getxattr(to.Dir, "user.note", nil)
	require.NoError(t, err)
	assert.Equal(t, len("kept"), size)
}

func TestWhatOnlyRootCouldMakeAgainIsRefusedByName(t *testing.T) {
	bindService := []byte{1, 0, 0, 2, 0, 4, 19: 0}
	for why, spoil := range map[string]func(path string) error{
		"it belongs to 0:65534":    func(path string) error { return os.Chown(path, 0, user) },
		"it belongs to 65534:7":    func(path string) error { return os.Chown(path, user, 7) },
		"it has file capabilities": func(path string) error { return unix.Setxattr(path, capabilities, bindService, 0) },
	} {
		tree := mount(t)
		path := filepath.Join(tree.Dir, "odd\xff")
		asUser(t, func() { require.NoError(t, os.WriteFile(path, nil, 0o644)) })
		require.NoError(t, spoil(path))
		asUser(t, func() {
			refusal := snapshot.AsRefusal(Pack(tar.NewWriter(new(bytes.Buffer)), tree))
			require.NotNil(t, refusal, why)
			assert.Equal(t, snapshot.FileNotCopyable, refusal.Cause)
			assert.Contains(t, refusal.Detail, `"workspace/odd\xff" cannot be copied: `+why)
		})
	}
}

func TestASectionMayHaveOnlyTheTreesThatAreExpected(t *testing.T) {
	var data bytes.Buffer
	require.NoError(t, Pack(tar.NewWriter(&data), Tree{Name: "workspace", Dir: t.TempDir()}, Tree{Name: "state", Dir: t.TempDir()}))
	check := func(roots ...string) error { return Check(tar.NewReader(bytes.NewReader(data.Bytes())), roots...) }
	require.NoError(t, check("workspace", "state"))
	require.ErrorContains(t, check("workspace", "home"), `"state" is out of place`)
	require.ErrorContains(t, check("workspace"), `"state" is out of place`)
	require.ErrorContains(t, check("workspace", "state", "home"), "not what was written")
}
