package changes

import (
	"bufio"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	baselineFormat = 1
	// maxBaselineBytes is above what the most files take, inflated.
	maxBaselineBytes = 512 << 20
)

// baseline is the workspace as a turn found it. On the volume it is gob in gzip, whose checksum guards it.
type baseline struct {
	Format int
	Turn   string
	Tree   tree
	Spans  map[string]span
}

func loadBaseline(path string) (*baseline, error) {
	saved, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	inflated, err := gzip.NewReader(saved)
	if err != nil {
		return nil, err
	}
	limited, b := io.LimitReader(inflated, maxBaselineBytes), &baseline{}
	if err := gob.NewDecoder(limited).Decode(b); err != nil {
		return nil, err
	}
	// The checksum is at the end.
	if _, err := io.Copy(io.Discard, limited); err != nil {
		return nil, err
	}
	if b.Format != baselineFormat {
		return nil, fmt.Errorf("its format is %d, not %d", b.Format, baselineFormat)
	}
	for _, at := range b.Spans {
		if min(at.Offset, at.Length) < 0 || max(at.Offset, at.Length) > maxStoreBytes {
			return nil, errors.New("it points outside the pack")
		}
	}
	return b, nil
}

// save writes the baseline whole or not at all.
func (b *baseline) save(path string) error {
	partial := path + ".partial"
	_ = os.RemoveAll(partial) // the open fails if this did
	out, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, 256<<10)
	deflated, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	err = errors.Join(gob.NewEncoder(deflated).Encode(b), deflated.Close(), buffered.Flush(), out.Sync(), out.Close())
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return nil
}
