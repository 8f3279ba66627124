package journal

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// reserveStep is how much is given up at a time, so that a process which is still filling the
	// workspace cannot take the whole reserve.
	reserveStep = 256 << 10
	// fullBelow is the free space under which the volume counts as full.
	fullBelow = 1 << 20
)

// reserve is a file that holds space for the journal on a volume that the workspace shares. With it
// a session on a full volume can still record a turn that cleans up.
type reserve struct {
	path string
	size int64
}

func (r reserve) held() int64 { return sizeOf(r.path) }

// sizeOf is zero for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// release frees a step of the reserve, and reports whether there was any left.
func (r reserve) release() bool {
	held := r.held()
	return held > 0 && os.Truncate(r.path, max(held-reserveStep, 0)) == nil
}

// spendOn runs a write, and again with a step more of the reserve for as long as it lacks space.
func (r reserve) spendOn(write func() error) error {
	err := write()
	for outOfSpace(err) && r.release() {
		err = write()
	}
	return err
}

// refill takes back what was released if there is room, and reports whether there was.
func (r reserve) refill() bool {
	var volume unix.Statfs_t
	if err := unix.Statfs(filepath.Dir(r.path), &volume); err != nil {
		return false
	}
	held := r.held()
	missing := max(r.size-held, 0)
	if int64(volume.Bavail)*volume.Bsize < missing+fullBelow {
		return false
	}
	if missing == 0 {
		return true
	}
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	err = unix.Fallocate(int(file.Fd()), 0, held, missing)
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = file.WriteAt(make([]byte, missing), held)
	}
	return errors.Join(err, file.Close()) == nil
}
