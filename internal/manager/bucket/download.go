package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"gocloud.dev/blob"
)

// download reads a range of a chunk. A chunk never changes, so a transfer that was cut or has stalled resumes at its offset.
type download struct {
	ctx    context.Context
	bucket *Bucket
	key    string
	// size is that of the whole chunk, according to the manifest.
	size, offset, end int64

	// body and cancel are those of the open request, if there is one.
	body   *blob.Reader
	cancel context.CancelFunc
}

// Read fails once several attempts in a row have brought no byte.
func (d *download) Read(p []byte) (n int, err error) {
	switch {
	case d.offset == d.end:
		return 0, io.EOF
	case len(p) == 0:
		return 0, nil
	}
	err = d.bucket.retry(d.ctx, func() (err error) {
		n, err = d.attempt(p[:min(int64(len(p)), d.end-d.offset)])
		if err != nil {
			d.disconnect()
		}
		if n > 0 {
			return nil
		}
		return err
	})
	d.offset += int64(n)
	return n, d.bucket.orMissing(d.ctx, d.key, err)
}

// attempt times only the wait for the bucket, so a slow consumer does not end the request.
func (d *download) attempt(p []byte) (n int, err error) {
	ctx := d.ctx
	if d.body == nil {
		ctx, d.cancel = context.WithCancel(ctx)
	}
	stall := time.AfterFunc(d.bucket.timeout, d.cancel)
	defer func() {
		if !stall.Stop() {
			err = context.DeadlineExceeded
		}
	}()
	if d.body == nil {
		d.body, err = d.bucket.objects.NewRangeReader(ctx, d.key, d.offset, d.end-d.offset, nil)
		if status, _ := answerOf(err); status == http.StatusRequestedRangeNotSatisfiable {
			return 0, cmp.Or(d.checkSize(), err)
		}
		if err != nil {
			return 0, err
		}
		if d.body.Size() > d.size {
			return 0, d.wrongSize(d.body.Size())
		}
	}
	n, err = d.body.Read(p)
	if n == 0 && errors.Is(err, io.EOF) {
		return 0, cmp.Or(d.checkSize(), io.ErrUnexpectedEOF)
	}
	return n, err
}

// checkSize asks whether the chunk is short. An answer that ends early does not prove that, since a proxy may have cut it.
func (d *download) checkSize() error {
	ctx, cancel := context.WithTimeout(d.ctx, d.bucket.timeout)
	defer cancel()
	attributes, err := d.bucket.objects.Attributes(ctx, d.key)
	if err != nil || attributes.Size == d.size {
		return err
	}
	return d.wrongSize(attributes.Size)
}

func (d *download) wrongSize(size int64) error {
	return fmt.Errorf("%s %w: it has %d bytes, and should have %d", d.key, ErrDamaged, size, d.size)
}

func (d *download) disconnect() {
	if d.body != nil {
		_ = d.body.Close() // what was read is checked by its size and its checksum
	}
	if d.cancel != nil {
		d.cancel()
	}
	d.body, d.cancel = nil, nil
}
