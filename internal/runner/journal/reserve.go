package journal

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// reserveStep is how much is given up at first. It is small, because the workspace can take what is left over.
	reserveStep = 16 << 10
	// A turn may spend one part in turnShare of what is left of the reserve's first half, and at least leastShare.
	// So the first turns have room for real work, and the second half lasts for many that only clean up.
	turnShare  = 4
	leastShare = 16 << 10
	// logRoom is what a write may borrow beyond its share. SQLite logs whole pages, and gives them back at a checkpoint.
	logRoom = 32 << 10
	// endRoom is never spent on a turn's own steps, so that a turn can always be ended, paused or cancelled.
	endRoom = 96 << 10
	// startRoom is what a new turn needs. With less, it could not even clean up.
	startRoom = endRoom + leastShare
	// fullBelow is the free space under which the volume counts as full.
	fullBelow = 1 << 20
)

// reserve is a file that holds space for the journal on a volume that the workspace shares. With it
// a session on a full volume can still record a turn that cleans up.
type reserve struct {
	path string
	size int64
	// floor is what the running turn's own steps must leave for the turns after it.
	floor int64
	// peak is the most that the file is known to have held.
	peak int64
}

// Headroom is the free space with which a reserve of this size can always be made whole, and the volume is not full.
func Headroom(reserveBytes int64) int64 { return reserveBytes + fullBelow }

func (r *reserve) held() int64 { return sizeOf(r.path) }

// sizeOf is zero for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// allot gives a turn its share.
func (r *reserve) allot() { r.floor = r.lessOneShare() }

func (r *reserve) lessOneShare() int64 {
	held := r.held()
	return max(held-max((held-r.size/2)/turnShare, leastShare), endRoom)
}

// room is all that the journal could write.
func (r *reserve) room() int64 {
	_, free := r.space()
	return r.held() + free
}

// spendOn runs a write, and again with more of the reserve for as long as it lacks space. It leaves a floor.
func (r *reserve) spendOn(floor int64, write func() error) error {
	r.peak = max(r.peak, r.held())
	err := write()
	for step := int64(reserveStep); outOfSpace(err); step *= 2 {
		held := r.held()
		if held <= floor || os.Truncate(r.path, max(held-step, floor)) != nil {
			break
		}
		err = write()
	}
	return err
}

// space returns the bytes that are in use on the volume, and those that are free.
func (r *reserve) space() (used, free int64) {
	var volume unix.Statfs_t
	if unix.Statfs(filepath.Dir(r.path), &volume) != nil {
		return 0, 0
	}
	return int64(volume.Blocks-volume.Bfree) * volume.Bsize, int64(volume.Bavail) * volume.Bsize
}

// refill takes back all that was released if there is room, and reports whether there was.
func (r *reserve) refill() bool {
	_, free := r.space()
	missing := max(r.size-r.held(), 0)
	if free < missing+fullBelow || r.grow(missing) != nil {
		return false
	}
	if missing > 0 {
		r.allot()
	}
	return true
}

// takeBack returns what was released to the reserve, as far as there is room, before the workspace can take it.
func (r *reserve) takeBack() {
	_, free := r.space()
	_ = r.grow(min(r.peak-r.held(), free)) // the space is then left to the next write
}

// inUse reports whether some of the reserve has been released.
func (r *reserve) inUse() bool { return r.held() < r.peak }

func (r *reserve) grow(bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	held := r.held()
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = unix.Fallocate(int(file.Fd()), 0, held, bytes)
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = file.WriteAt(make([]byte, bytes), held)
	}
	return errors.Join(err, file.Close())
}
