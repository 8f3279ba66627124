package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// tailBytes is read first. It has the whole index of all but the longest histories.
	tailBytes = 64 << 10
	// maxRunBytes bounds the blocks that one answer needs.
	maxRunBytes = 2 * maxBlockBytes
	// recordOverhead is the memory that a decoded record takes beside its bytes.
	recordOverhead = 160
)

var decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxBlockBytes))
})

// Source is where a history is stored.
type Source interface {
	// ReadRange returns exactly the bytes that were asked for, or an error.
	ReadRange(ctx context.Context, offset, length int64) ([]byte, error)
	// Reserve waits until the reader may use this much memory. A call of the Reader holds one reservation at a time.
	Reserve(ctx context.Context, bytes int64) (release func(), err error)
}

// Reader answers reads from a history. It trusts none of its bytes, and is safe for concurrent use.
type Reader struct {
	source     Source
	index      index
	indexBytes int64
}

// Open reads the index of a history of this length.
func Open(ctx context.Context, source Source, length int64) (*Reader, error) {
	if length < footerBytes {
		return nil, damaged("it has only %d bytes", length)
	}
	tail, err := source.ReadRange(ctx, max(length-tailBytes, 0), min(length, tailBytes))
	if err != nil {
		return nil, err
	}
	place, err := parseFooter(tail[len(tail)-footerBytes:], length)
	if err != nil {
		return nil, err
	}
	release, err := source.Reserve(ctx, place.Length+2*place.Size)
	if err != nil {
		return nil, err
	}
	defer release()
	var compressed []byte
	if end := int64(len(tail) - footerBytes); place.Length <= end {
		compressed = tail[end-place.Length : end]
	} else if compressed, err = source.ReadRange(ctx, place.Offset, place.Length); err != nil {
		return nil, err
	}
	listing, err := place.decompress(compressed)
	if err != nil {
		return nil, err
	}
	r := &Reader{source: source, indexBytes: place.Size}
	if json.Unmarshal(listing, &r.index) != nil || !r.index.valid(place.Offset) {
		return nil, damaged("its index is not valid")
	}
	return r, nil
}

// Journal says what the history was made from.
func (r *Reader) Journal() Journal { return r.index.Journal }

// Size is about as much memory as the Reader keeps.
func (r *Reader) Size() int64 { return r.indexBytes }

// parseFooter returns the place of the index.
func parseFooter(footer []byte, length int64) (*block, error) {
	field := func(n int) uint32 { return binary.BigEndian.Uint32(footer[4*n:]) }
	if !bytes.HasSuffix(footer, []byte(magic)) || checksum(footer[:footerFieldBytes]) != field(4) {
		return nil, damaged("its end is missing or altered")
	}
	if field(3) > format {
		return nil, ErrTooNew
	}
	place := &block{Length: int64(field(0)), Size: int64(field(1)), Checksum: field(2)}
	place.Offset = length - footerBytes - place.Length
	if field(3) < 1 || !place.fits(length, maxIndexBytes) {
		return nil, damaged("its footer is not valid")
	}
	return place, nil
}

// fits allows for zstd's headers, which make bytes that do not compress a little longer.
func (b *block) fits(end, maxSize int64) bool {
	return b.Size > 0 && b.Size <= maxSize && b.Length > 0 && b.Length <= b.Size+b.Size/128+64 && b.Offset >= 0 && b.Offset <= end-b.Length
}

// valid reports whether each section's blocks are bounded, adjacent and sorted.
func (x *index) valid(end int64) bool {
	for _, blocks := range x.Sections {
		for i, b := range blocks {
			if !b.fits(end, maxBlockBytes) || b.Records < 1 || b.Records > blockRecords || b.First.compare(b.Last) > 0 {
				return false
			}
			if i > 0 && (b.Offset != blocks[i-1].Offset+blocks[i-1].Length || b.First.compare(blocks[i-1].Last) <= 0) {
				return false
			}
		}
	}
	return x.Journal.Seq >= 0
}

func (b *block) decompress(compressed []byte) ([]byte, error) {
	if checksum(compressed) != b.Checksum {
		return nil, damaged("the checksum of the block at byte %d is wrong", b.Offset)
	}
	frames, err := decoder()
	if err != nil {
		return nil, err
	}
	data, err := frames.DecodeAll(compressed, make([]byte, 0, b.Size))
	if err != nil || int64(len(data)) != b.Size {
		return nil, damaged("the block at byte %d cannot be decompressed", b.Offset)
	}
	return data, nil
}

// appendRecords checks a block against all that the index says of it, because a reader chooses blocks by that.
func (b *block) appendRecords(records []record, compressed []byte) ([]record, error) {
	data, err := b.decompress(compressed)
	if err != nil {
		return nil, err
	}
	in, first, textBytes := &fields{rest: data}, len(records), int64(0)
	for i := range b.Records {
		r := in.record()
		if r.textBytes > b.Size || i > 0 && r.compare(records[len(records)-1].key) <= 0 {
			in.failed = true
		}
		records, textBytes = append(records, r), textBytes+r.textBytes
	}
	if in.failed || len(in.rest) > 0 || textBytes != b.TextBytes || records[first].key != b.First || records[len(records)-1].key != b.Last {
		return nil, damaged("the block at byte %d is not what the index says", b.Offset)
	}
	return records, nil
}

// load reads adjacent blocks in one request. Their memory, and as much again for an answer, is reserved until use returns.
func (r *Reader) load(ctx context.Context, run []block, use func([]record) error) error {
	if len(run) == 0 {
		return use(nil)
	}
	var length, size, count int64
	for _, b := range run {
		length, size, count = length+b.Length, size+b.Size, count+b.Records
	}
	if size > maxRunBytes {
		return damaged("one answer would need %d bytes of it", size)
	}
	release, err := r.source.Reserve(ctx, length+2*size+count*recordOverhead)
	if err != nil {
		return err
	}
	defer release()
	data, err := r.source.ReadRange(ctx, run[0].Offset, length)
	if err != nil {
		return err
	}
	records := make([]record, 0, count)
	for _, b := range run {
		if records, err = b.appendRecords(records, data[:b.Length]); err != nil {
			return err
		}
		data = data[b.Length:]
	}
	return use(records)
}
