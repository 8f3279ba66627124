package filetree

import (
	"archive/tar"
	"errors"
	"io"
	"strings"
)

// entry is a header, and its place in its tree.
type entry struct {
	*tar.Header
	// base is the last element of its name, and depth is 0 for a root.
	base  string
	depth int
}

func (e entry) mode() uint32 { return uint32(e.Mode & modeBits) } //nolint:gosec // it is masked

// section reads entries, and trusts none. Each is the next root, or lies in a folder that has not been left.
type section struct {
	tar *tar.Reader
	// roots are those that are still to come.
	roots []string
	open  []openFolder
	count count
}

// openFolder is a folder's name, and that of its latest entry.
type openFolder struct{ name, latest string }

// Check reads a section, which must have these trees. What is wrong with it is a snapshot.Refusal.
// Like Unpack, it reads no byte past the section.
func Check(in *tar.Reader, roots ...string) error {
	for s := (&section{tar: in, roots: roots}); ; {
		if _, err := s.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// next returns io.EOF at an end entry that is right.
func (s *section) next() (entry, error) {
	header, err := s.tar.Next()
	if err != nil {
		return entry{}, damaged("the files cannot be read past the first %s: %v", &s.count, err)
	}
	switch header.Typeflag {
	case typeEnd:
		if len(s.roots) > 0 || header.Size != 0 || header.PAXRecords[recordCount] != s.count.String() {
			return entry{}, damaged("the files end after %s, which is not what was written", &s.count)
		}
		return entry{}, io.EOF
	case tar.TypeDir, tar.TypeReg, typeSparse, tar.TypeLink, tar.TypeSymlink, tar.TypeFifo, typeSocket:
	default:
		return entry{}, damaged("%s has the unknown type %q", quote(header.Name), header.Typeflag)
	}
	s.count.add(header.Size)
	e, placed := s.place(header)
	if !placed || e.depth > maxDepth || len(e.Name) > maxPathBytes {
		return entry{}, damaged("%s is out of place", quote(header.Name))
	}
	if e.Typeflag == tar.TypeDir {
		s.open = append(s.open, openFolder{name: e.Name})
	}
	return e, nil
}

func (s *section) place(header *tar.Header) (e entry, placed bool) {
	slash := strings.LastIndexByte(header.Name, '/')
	e = entry{header, header.Name[slash+1:], strings.Count(header.Name, "/")}
	if e.depth > len(s.open) || !isElement(e.base) {
		return e, false
	}
	s.open = s.open[:e.depth]
	if e.depth == 0 {
		if len(s.roots) == 0 || e.Name != s.roots[0] || e.Typeflag != tar.TypeDir {
			return e, false
		}
		s.roots = s.roots[1:]
		return e, true
	}
	parent := &s.open[e.depth-1]
	placed = parent.name == e.Name[:slash] && e.base > parent.latest
	parent.latest = e.base
	return e, placed
}
