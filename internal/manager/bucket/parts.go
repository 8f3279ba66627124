package bucket

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
)

// chunkBytes is the size of each object of a part but its last. A chunk is one request, so a manager that is killed leaves
// no unfinished multipart upload, which no listing would show. The SDKs copy what they send, S3's twice, so a writer
// holds up to three chunks, and four writers must fit well within 64 MiB.
const chunkBytes = 2 << 20

// MaxPartBytes bounds a part, and so the manifest.
const MaxPartBytes = 1 << 40

// ErrTooLarge is returned for a part of more than MaxPartBytes.
var ErrTooLarge = errors.New("it has more than 1 TiB, even compressed")

// Part is a stream of bytes, stored in chunks.
type Part struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	// ChunkBytes is the size of each chunk but the last.
	ChunkBytes int64 `json:"chunkBytes"`
	// Chunks has the SHA-256 of each.
	Chunks []string `json:"chunks"`
}

func (p Part) key(m *Manifest, chunk int) string {
	return m.Folder().key(m.ID, fmt.Sprintf("%s-%06d", p.Name, chunk))
}

func (p Part) sizeOf(chunk int) int64 { return min(p.ChunkBytes, p.Bytes-int64(chunk)*p.ChunkBytes) }

// check guards the arithmetic against a manifest that no digest has vouched for.
func (p Part) check(m *Manifest) error {
	empty := p.Bytes == 0 && len(p.Chunks) == 0
	if empty || p.Bytes > 0 && p.ChunkBytes > 0 && (p.Bytes-1)/p.ChunkBytes+1 == int64(len(p.Chunks)) {
		return nil
	}
	return fmt.Errorf("%s %w: its sizes do not add up", m.Folder().key(m.ID, manifestName), ErrDamaged)
}

// Write stores a part of the snapshot that the manifest names. An error of the source is returned as it is.
func (b *Bucket) Write(ctx context.Context, m *Manifest, name string, source io.Reader) (Part, error) {
	part, chunk := Part{Name: name, ChunkBytes: chunkBytes}, bytes.NewBuffer(make([]byte, 0, chunkBytes+bytes.MinRead))
	for {
		chunk.Reset()
		n, err := io.CopyN(chunk, source, chunkBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return part, err
		}
		if n == 0 {
			return part, nil
		}
		if part.Bytes += n; part.Bytes > MaxPartBytes {
			return part, ErrTooLarge
		}
		if err := b.put(ctx, part.key(m, len(part.Chunks)), chunk.Bytes()); err != nil {
			return part, err
		}
		part.Chunks = append(part.Chunks, digestOf(chunk.Bytes()))
	}
}

// Read streams a part. A chunk is checked at its end, so the bytes can be trusted only once the reader has given io.EOF.
func (b *Bucket) Read(ctx context.Context, m *Manifest, part Part) io.ReadCloser {
	return &partReader{ctx: ctx, bucket: b, manifest: m, part: part, sum: sha256.New()}
}

type partReader struct {
	ctx      context.Context
	bucket   *Bucket
	manifest *Manifest
	part     Part
	// object is nil between two chunks.
	object *download
	chunk  int
	sum    hash.Hash
}

func (r *partReader) Read(p []byte) (n int, err error) {
	if r.object == nil {
		if err := r.part.check(r.manifest); err != nil {
			return 0, err
		}
		if r.chunk == len(r.part.Chunks) {
			return 0, io.EOF
		}
		size := r.part.sizeOf(r.chunk)
		r.object = &download{ctx: r.ctx, bucket: r.bucket, key: r.part.key(r.manifest, r.chunk), size: size, end: size}
		r.sum.Reset()
	}
	n, err = r.object.Read(p)
	r.sum.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if hex.EncodeToString(r.sum.Sum(nil)) != r.part.Chunks[r.chunk] {
		return 0, fmt.Errorf("%s %w: its checksum is wrong", r.object.key, ErrDamaged)
	}
	r.chunk++
	return n, r.Close()
}

func (r *partReader) Close() error {
	if r.object != nil {
		r.object.disconnect()
		r.object = nil
	}
	return nil
}

// ReadRange returns some bytes of a part. They are not checked, so the part's own format must do that.
func (b *Bucket) ReadRange(ctx context.Context, m *Manifest, part Part, offset, length int64) ([]byte, error) {
	if err := part.check(m); err != nil {
		return nil, err
	}
	if offset < 0 || length < 0 || length > part.Bytes-offset {
		return nil, fmt.Errorf("%s %w: it has no %d bytes at %d", part.key(m, 0), ErrDamaged, length, offset)
	}
	data := make([]byte, length)
	for rest := data; len(rest) > 0; {
		chunk, within := int(offset/part.ChunkBytes), offset%part.ChunkBytes
		piece := rest[:min(int64(len(rest)), part.ChunkBytes-within)]
		object := &download{
			ctx: ctx, bucket: b, key: part.key(m, chunk), size: part.sizeOf(chunk), offset: within, end: within + int64(len(piece)),
		}
		_, err := io.ReadFull(object, piece)
		object.disconnect()
		if err != nil {
			return nil, err
		}
		rest, offset = rest[len(piece):], offset+int64(len(piece))
	}
	return data, nil
}
