// Package smallvolume gives a test a real file system that it can fill.
package smallvolume

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const folderVariable = "PARLEY_TEST_VOLUME"

// Run calls test with the folder of a tmpfs. A mount needs namespaces, so it does that in a second copy of the test binary.
// It skips the test on a kernel that allows no mount there. t must be a top-level test.
func Run(t *testing.T, bytes int64, test func(dir string)) {
	t.Helper()
	if dir := os.Getenv(folderVariable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", bytes)); err != nil {
			t.Skip("no tmpfs can be mounted:", err)
		}
		test(dir)
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v",
		"-test.run=^"+regexp.QuoteMeta(t.Name())+"$") //nolint:gosec // it is this test
	cmd.Env = append(os.Environ(), folderVariable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		t.Skip("no user namespace can be made:", err)
	}
	t.Log(string(output))
	require.NoError(t, err)
	if regexp.MustCompile(`(?m)^--- SKIP`).Match(output) {
		t.SkipNow()
	}
}

// Fill appends to the file "big" until the volume has no free space.
func Fill(t *testing.T, dir string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(dir, "big"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer file.Close()
	for zeros := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(zeros)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}
