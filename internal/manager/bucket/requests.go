package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

const (
	maxAttempts = 3
	pageSize    = 1000
)

// retry adds what the SDKs leave out. None repeats a request that hung, and Google's does not repeat a write.
// Every request of this package is safe to repeat.
func (b *Bucket) retry(ctx context.Context, attempt func() error) error {
	for failed := 0; ; failed++ {
		err := attempt()
		if err == nil || failed+1 == maxAttempts || !worthRepeating(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Duration(failed) * b.pause):
		}
	}
}

// request gives each attempt a deadline, which also ends the retries of Google's SDK. Those have no other bound.
func (b *Bucket) request(ctx context.Context, send func(context.Context) error) error {
	return b.retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, b.timeout)
		defer cancel()
		return send(ctx)
	})
}

// orMissing explains the error of a request for an object that may not exist.
//
// The drivers also say NotFound for a bucket that does not exist, Google's for a 403, and Azure's for a failure of DNS.
// So an object is missing only if a listing works and does not have it.
func (b *Bucket) orMissing(ctx context.Context, key string, err error) error {
	if gcerrors.Code(err) != gcerrors.NotFound {
		return b.explain(ctx, key, err)
	}
	listed, _, listErr := b.page(ctx, blob.FirstPageToken, 1, &blob.ListOptions{Prefix: key})
	switch {
	case listErr != nil:
		return b.explain(ctx, key, listErr)
	case len(listed) > 0 && listed[0].Key == key:
		return b.explain(ctx, key, err)
	}
	return fmt.Errorf("%s %w", key, ErrMissing)
}

func (b *Bucket) page(ctx context.Context, token []byte, size int, of *blob.ListOptions) (page []*blob.ListObject, next []byte, err error) {
	err = b.request(ctx, func(ctx context.Context) (err error) {
		page, next, err = b.objects.ListPage(ctx, token, size, of)
		return err
	})
	return page, next, err
}

// list visits the keys below a prefix. With the delimiter "/" it stays on one level, where a folder's key ends in a slash.
func (b *Bucket) list(ctx context.Context, prefix, delimiter string, visit func(key string) error) error {
	for token := blob.FirstPageToken; len(token) > 0; {
		page, next, err := b.page(ctx, token, pageSize, &blob.ListOptions{Prefix: prefix, Delimiter: delimiter})
		if err != nil {
			return b.explain(ctx, "listing /"+prefix, err)
		}
		for _, object := range page {
			if err := visit(object.Key); err != nil {
				return err
			}
		}
		token = next
	}
	return nil
}

func (b *Bucket) put(ctx context.Context, key string, data []byte) error {
	// With a buffer that is larger than the data, each of the three drivers sends one request.
	options := &blob.WriterOptions{ContentType: "application/octet-stream", BufferSize: len(data) + 1, MaxConcurrency: 1}
	return b.explain(ctx, key, b.request(ctx, func(ctx context.Context) error {
		return b.objects.Upload(ctx, key, bytes.NewReader(data), options)
	}))
}

// readAll starts again after a cut, because a document may be replaced between two requests.
func (b *Bucket) readAll(ctx context.Context, key string, limit int64) (data []byte, err error) {
	err = b.request(ctx, func(ctx context.Context) error {
		reader, err := b.objects.NewReader(ctx, key, nil)
		if err != nil {
			return err
		}
		defer reader.Close()
		data, err = io.ReadAll(io.LimitReader(reader, limit))
		if err == nil && int64(len(data)) < min(reader.Size(), limit) {
			return io.ErrUnexpectedEOF
		}
		return err
	})
	return data, b.orMissing(ctx, key, err)
}

func (b *Bucket) remove(ctx context.Context, key string) error {
	err := b.request(ctx, func(ctx context.Context) error { return b.objects.Delete(ctx, key) })
	if err := b.orMissing(ctx, key, err); !errors.Is(err, ErrMissing) {
		return err
	}
	return nil
}
