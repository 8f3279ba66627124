package filetree

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	userXattrs = "user."
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
	// capabilities cannot be set without privilege. Any other attribute, such as an SELinux label, is the volume's own.
	capabilities = "security.capability"
	// xattrBytes is the most that Linux allows for a value, and for a list of names.
	xattrBytes = 64 << 10
)

var (
	escapeXattr   = strings.NewReplacer("%", "%25", "=", "%3D")
	unescapeXattr = strings.NewReplacer("%25", "%", "%3D", "=")
)

// xattrs reaches the extended attributes of one entry.
type xattrs struct {
	list   func(names []byte) (int, error)
	get    func(name string, value []byte) (int, error)
	set    func(name string, value []byte) error
	remove func(name string) error
}

func (d descriptor) xattrs() xattrs {
	return xattrs{
		list:   func(names []byte) (int, error) { return unix.Flistxattr(int(d), names) },
		get:    func(name string, value []byte) (int, error) { return unix.Fgetxattr(int(d), name, value) },
		set:    func(name string, value []byte) error { return unix.Fsetxattr(int(d), name, value, 0) },
		remove: func(name string) error { return unix.Fremovexattr(int(d), name) },
	}
}

// xattrsOf is for a FIFO or a socket, which is never opened.
func (f folder) xattrsOf(entry string) xattrs {
	path := fmt.Sprintf("/proc/self/fd/%d/%s", f.fd, entry)
	return xattrs{
		list:   func(names []byte) (int, error) { return unix.Llistxattr(path, names) },
		get:    func(name string, value []byte) (int, error) { return unix.Lgetxattr(path, name, value) },
		set:    func(name string, value []byte) error { return unix.Lsetxattr(path, name, value, 0) },
		remove: func(name string) error { return unix.Lremovexattr(path, name) },
	}
}

// read returns the attributes as PAX records, or nil if there are none.
func (x xattrs) read(buffer []byte) (records map[string]string, err error) {
	buffer = buffer[:xattrBytes]
	// The kernel allocates as much as it is offered, and most files have no attributes.
	n, err := x.list(nil)
	if n > 0 {
		n, err = x.list(buffer)
	}
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	} else if err != nil || n == 0 {
		return nil, err
	}
	records, total := map[string]string{}, 0
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		if name == capabilities {
			return nil, errors.New("it has file capabilities")
		}
		if !strings.HasPrefix(name, userXattrs) && name != accessACL && name != defaultACL {
			continue
		}
		if n, err = x.get(name, buffer); err != nil {
			return nil, err
		}
		if total += len(name) + n; total > maxXattrBytes {
			return nil, fmt.Errorf("it has more than %d KiB of extended attributes", maxXattrBytes>>10)
		}
		records[recordXattr+escapeXattr.Replace(name)] = string(buffer[:n])
	}
	return records, nil
}

// write sets the attributes whose names have a prefix. The ACLs come last, because one may take away the right to set the others.
func (x xattrs) write(records map[string]string, prefix string) error {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(records))) {
		if !strings.HasPrefix(key, recordXattr+prefix) {
			continue
		}
		name := unescapeXattr.Replace(strings.TrimPrefix(key, recordXattr))
		if err := retry(func() error { return x.set(name, []byte(records[key])) }); err != nil {
			return fmt.Errorf("setting its attribute %s: %w", quote(name), err)
		}
	}
	return nil
}

// passesOnACL reports whether what is made in a folder gets an ACL from it.
func (x xattrs) passesOnACL() bool {
	n, err := x.get(defaultACL, nil)
	return err == nil && n > 0
}

func (x xattrs) removeACLs() error {
	for _, name := range []string{accessACL, defaultACL} {
		if err := retry(func() error { return x.remove(name) }); err != nil && !errors.Is(err, unix.ENODATA) {
			return err
		}
	}
	return nil
}
