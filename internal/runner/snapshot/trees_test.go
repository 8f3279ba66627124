package snapshot

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/runner/journal"
)

// inside calls use with a short path for a folder, however deep that lies.
func inside(t *testing.T, path string, use func(short string)) {
	folder, err := os.Open(path)
	require.NoError(t, err)
	defer folder.Close()
	use(fmt.Sprintf("/proc/self/fd/%d/", folder.Fd()))
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

// acl is the kernel's form of an ACL that gives one more user some rights.
func acl(user uint32) []byte {
	data := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{0x01, 7, 0}, {0x02, 5, user}, {0x04, 5, 0}, {0x10, 7, 0}, {0x20, 0, 0}} {
		data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(data, entry[0]|entry[1]<<16), entry[2])
	}
	return data
}

// grower makes random trees with every kind of entry.
type grower struct {
	*rand.Rand
	t *testing.T
	// linkable are open files, which can be linked to wherever they are.
	linkable []*os.File
}

func grow(t *testing.T, seed uint64, dirs ...string) {
	g := &grower{Rand: rand.New(rand.NewPCG(seed, 0)), t: t}
	for _, dir := range dirs {
		g.fill(dir, 0)
	}
	for _, file := range g.linkable {
		require.NoError(t, file.Close())
	}
}

func (g *grower) fill(dir string, depth int) {
	inside(g.t, dir, func(short string) {
		for i := range max(g.IntN(6), 9-4*depth) {
			names := []string{"plain", "caf\xe9\xff", "é 日本", "a\nb=%", "..", "-", strings.Repeat("long", 62)}
			g.entry(fmt.Sprint(short, names[g.IntN(len(names))], i), depth)
		}
	})
}

func (g *grower) entry(path string, depth int) {
	kind := g.IntN(10)
	switch {
	case kind < 3 && depth < 3:
		require.NoError(g.t, os.Mkdir(path, 0o700))
		g.fill(path, depth+1)
		g.maybeSet(path, "system.posix_acl_default", acl(7))
	case kind == 3:
		require.NoError(g.t, os.Symlink([]string{"..", "/etc/passwd", "gone\xff", strings.Repeat("x/", 2000)}[g.IntN(4)], path))
		g.setTime(path)
		return
	case kind == 4 && len(g.linkable) > 0:
		from := fmt.Sprint("/proc/self/fd/", g.linkable[g.IntN(len(g.linkable))].Fd())
		require.NoError(g.t, unix.Linkat(unix.AT_FDCWD, from, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW))
		return
	case kind == 5:
		require.NoError(g.t, unix.Mknod(path, []uint32{unix.S_IFIFO, unix.S_IFSOCK}[g.IntN(2)]|0o600, 0))
	default:
		g.file(path)
	}
	if kind != 5 {
		g.maybeSet(path, "user.a=b%3D\xff", noise(g.Uint64(), g.IntN(3)*100))
	}
	g.maybeSet(path, "system.posix_acl_access", acl(g.Uint32N(5000)))
	g.setTime(path)
	require.NoError(g.t, unix.Chmod(path, []uint32{0, 0o755, 0o644, 0o500, 0o600, g.Uint32N(0o10000), g.Uint32N(0o10000)}[g.IntN(7)]))
}

func (g *grower) file(path string) {
	file, err := os.Create(path)
	require.NoError(g.t, err)
	g.linkable = append(g.linkable, file)
	if g.IntN(5) > 0 {
		_, err = file.Write(noise(g.Uint64(), []int{0, 1, 512, 5000, 5000, 300_000}[g.IntN(6)]))
		require.NoError(g.t, err)
		return
	}
	for range g.IntN(4) {
		_, err = file.WriteAt(noise(g.Uint64(), 1+g.IntN(9000)), g.Int64N(100<<30))
		require.NoError(g.t, err)
	}
	if g.IntN(2) == 0 {
		require.NoError(g.t, file.Truncate(101<<30))
	}
}

func (g *grower) maybeSet(path, name string, value []byte) {
	if g.IntN(4) == 0 {
		require.NoError(g.t, unix.Lsetxattr(path, name, value, 0))
	}
}

func (g *grower) setTime(path string) {
	at := unix.Timespec{Sec: g.Int64N(12e9) - 1e9, Nsec: g.Int64N(1e9)}
	require.NoError(g.t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW))
}

// lister describes all that must be the same after a restore. It shares no code with the packer.
type lister struct {
	t     *testing.T
	lines []string
	first map[uint64]string
}

func (p *pod) listing() []string {
	l, folders := &lister{t: p.t, first: map[uint64]string{}}, p.folders()
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		l.entry(folders[name], name)
	}
	return l.lines
}

func (l *lister) entry(path, name string) {
	var stat unix.Stat_t
	require.NoError(l.t, unix.Lstat(path, &stat))
	kind, line := stat.Mode&unix.S_IFMT, fmt.Sprintf("%q %o", name, stat.Mode)
	// The journal's folder changes as the journal is opened, and as it gets its name.
	if name != "state" {
		line += fmt.Sprintf(" %d.%09d", stat.Mtim.Sec, stat.Mtim.Nsec)
	}
	if first, seen := l.first[stat.Ino]; seen {
		line += fmt.Sprintf(" = %q", first)
	}
	l.first[stat.Ino] = name
	if kind == unix.S_IFLNK {
		target, err := os.Readlink(path)
		require.NoError(l.t, err)
		l.lines = append(l.lines, fmt.Sprintf("%s -> %.8x", line, sha256.Sum256([]byte(target))))
		return
	}
	require.NoError(l.t, unix.Chmod(path, stat.Mode&0o7777|0o700))
	defer func() { require.NoError(l.t, unix.Chmod(path, stat.Mode&0o7777)) }()
	if kind == unix.S_IFREG {
		line += fmt.Sprintf(" %d bytes %.8x", stat.Size, l.digest(path))
	}
	l.lines = append(l.lines, line+l.xattrs(path))
	if kind == unix.S_IFDIR {
		inside(l.t, path, func(short string) {
			entries, err := os.ReadDir(short)
			require.NoError(l.t, err)
			for _, entry := range entries {
				if name != "state" || !journal.IsScratch(entry.Name()) {
					l.entry(short+entry.Name(), name+"/"+entry.Name())
				}
			}
		})
	}
}

// digest covers where a file's data lies, so a hole that was filled changes it.
func (l *lister) digest(path string) []byte {
	file, err := os.Open(path)
	require.NoError(l.t, err)
	defer file.Close()
	for sum, end := sha256.New(), int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return sum.Sum(nil)
		}
		require.NoError(l.t, err)
		end, err = file.Seek(start, unix.SEEK_HOLE)
		require.NoError(l.t, err)
		require.Less(l.t, end-start, int64(1<<30), "a hole was filled")
		fmt.Fprintln(sum, start)
		_, err = io.Copy(sum, io.NewSectionReader(file, start, end-start))
		require.NoError(l.t, err)
	}
}

func (l *lister) xattrs(path string) (text string) {
	buffer := make([]byte, 4096)
	n, err := unix.Llistxattr(path, buffer)
	require.NoError(l.t, err)
	for _, name := range slices.Sorted(strings.SplitSeq(string(buffer[:n]), "\x00")) {
		if name != "" && !strings.HasPrefix(name, "security.") {
			n, err := unix.Lgetxattr(path, name, buffer)
			require.NoError(l.t, err)
			text += fmt.Sprintf(" %q=%.4x", name, sha256.Sum256(buffer[:n]))
		}
	}
	return text
}

// dig makes a file at the bottom of nested folders.
func dig(t *testing.T, dir, name string, depth int) {
	inside(t, dir, func(short string) {
		if depth == 0 {
			require.NoError(t, os.WriteFile(short+"bottom", []byte("deep"), 0o644))
			return
		}
		require.NoError(t, os.Mkdir(short+name, 0o755))
		dig(t, short+name, name, depth-1)
	})
}
