// Package filetree copies folders exactly, through a tar. The runner and the sandbox each use it for their own folders of a snapshot.
//
// A section of the tar has some trees, and then an end entry that counts what came before. A tree is its root and all that is below
// it, depth first and in order of name. The headers are in the PAX format. Snapshots that were once written must always be read.
//
// Every call to the file system names one entry of an open folder. So no link is ever followed, and no path is too long.
package filetree

import (
	"fmt"
	"strconv"
	"strings"

	"parley.dev/parley/internal/protocol/snapshot"
)

// Tree is a folder of the volume.
type Tree struct {
	// Name is the first element of its entries' names, and Dir is where it is mounted.
	Name, Dir string
	// LeaveOut, if it is set, picks the entries at its top that are not packed.
	LeaveOut func(name string) bool
	// Renamed gives other names to entries at its top, as they are unpacked.
	Renamed map[string]string
}

// The limits of a section. Past one of them, Pack refuses.
const (
	maxEntries   = 20_000_000
	maxDepth     = 2048
	maxPathBytes = 64 << 10
	// maxXattrBytes is for the names and values of one entry. With two escaped paths, they fit the 1 MiB that a PAX header may have.
	maxXattrBytes = 256 << 10
	// maxLinkBytes is for the names of the files whose other hard links are still to come, which are kept in memory.
	maxLinkBytes = 256 << 20
)

// The types of entry that tar lacks.
const (
	// typeSparse is a file with holes. Its content is the file's size, and then each extent's offset, length and bytes.
	// Each number has 8 bytes, in big-endian order.
	typeSparse = 'H'
	typeSocket = 'O'
	typeEnd    = 'Z'
	endName    = "end"
)

// The PAX records.
const (
	// recordCount is on the end entry.
	recordCount = "PARLEY.count"
	// recordForeign is on a root that had another owner, as one has that the kubelet made. Its mode and time are not restored.
	recordForeign = "PARLEY.foreign"
	// recordXattr is followed by the attribute's name, escaped as GNU tar does it.
	recordXattr = "SCHILY.xattr."
)

const (
	modeBits    = 0o7777
	bufferBytes = 256 << 10
)

// count is what a section has held so far.
type count struct{ entries, bytes int64 }

func (c *count) add(bytes int64) { c.entries, c.bytes = c.entries+1, c.bytes+bytes }

func (c *count) String() string { return fmt.Sprintf("%d entries and %d bytes", c.entries, c.bytes) }

func notCopyable(name string, why error) error {
	return &snapshot.Refusal{Cause: snapshot.FileNotCopyable, Detail: fmt.Sprintf("%s cannot be copied: %v", quote(name), why)}
}

func damaged(format string, args ...any) error {
	return &snapshot.Refusal{Cause: snapshot.Damaged, Detail: fmt.Sprintf(format, args...)}
}

// quote makes any name short and printable.
func quote(name string) string {
	const keep = 80
	if len(name) > 2*keep {
		name = name[:keep] + "..." + name[len(name)-keep:]
	}
	return strconv.Quote(name)
}

func isElement(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}
