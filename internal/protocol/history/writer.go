package history

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// Writer streams a history, and holds only one block and the index.
// All the calls of one method must come together, in order of name and then of number.
type Writer struct {
	out     io.Writer
	encoder *zstd.Encoder
	index   index
	written int64

	section section
	// block describes the records that are not written yet.
	block   block
	records []byte
	last    key
}

// NewWriter starts a history. It is whole only once Close has succeeded.
func NewWriter(out io.Writer, journal Journal) (*Writer, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
	return &Writer{out: out, encoder: encoder, index: index{Journal: journal, Sections: map[section][]block{}}}, err
}

// Event adds an event of the log.
func (w *Writer) Event(e Event) error {
	return w.add(events, &record{key: key{Seq: e.Seq}, turn: e.Turn, eventType: e.Type, json: bytes.TrimSpace(e.JSON)})
}

// Message adds a live.Message of a child, or for "" one of the session's own. textBytes is what it counts toward a Page.
func (w *Writer) Message(thread string, seq, textBytes int64, message []byte) error {
	return w.add(messages, &record{key: key{thread, seq}, textBytes: textBytes, json: bytes.TrimSpace(message)})
}

// Delegate records that the session has had a child, which may have no message.
func (w *Writer) Delegate(id string) error { return w.add(delegates, &record{key: key{Name: id}}) }

// Span adds where a turn lies in the log.
func (w *Writer) Span(span Span) error {
	data, _ := json.Marshal(span) // it has nothing that JSON cannot hold
	return w.add(spans, &record{key: key{Name: span.Turn}, json: data})
}

// Turn adds the whole answer for a turn.
func (w *Writer) Turn(name string, answer []byte) error {
	return w.add(turns, &record{key: key{Name: name}, json: answer})
}

// Document adds the whole answer for a document.
func (w *Writer) Document(name Document, answer []byte) error {
	return w.add(documents, &record{key: key{Name: string(name)}, json: answer})
}

func (w *Writer) add(to section, r *record) error {
	if to == w.section && r.compare(w.last) <= 0 || to != w.section && w.index.Sections[to] != nil {
		return fmt.Errorf("the history's %s are out of order at %v", to, r.key)
	}
	if to != w.section || len(w.records)+len(r.json) > blockBytes || w.block.Records == blockRecords {
		if err := w.flush(); err != nil {
			return err
		}
	}
	if w.block.Records == 0 {
		w.block.First = r.key
	}
	w.section, w.last, w.records = to, r.key, r.appendTo(w.records)
	w.block.Records++
	w.block.TextBytes += r.textBytes
	if len(w.records) > maxBlockBytes {
		return fmt.Errorf("one of the history's %s has more than %d MiB", to, maxBlockBytes>>20)
	}
	return nil
}

func (w *Writer) flush() error {
	if w.block.Records == 0 {
		return nil
	}
	compressed, b := w.encoder.EncodeAll(w.records, nil), w.block
	b.Last, b.Offset, b.Length, b.Size, b.Checksum = w.last, w.written, int64(len(compressed)), int64(len(w.records)), checksum(compressed)
	w.index.Sections[w.section] = append(w.index.Sections[w.section], b)
	w.block, w.records = block{}, w.records[:0]
	w.written += b.Length
	_, err := w.out.Write(compressed)
	return err
}

// Close writes the index and the footer.
func (w *Writer) Close() error {
	if err := w.flush(); err != nil {
		return err
	}
	listing, _ := json.Marshal(w.index) // it has nothing that JSON cannot hold
	if len(listing) > maxIndexBytes {
		return fmt.Errorf("the history is too long: its index has more than %d MiB", maxIndexBytes>>20)
	}
	compressed := w.encoder.EncodeAll(listing, nil)
	var footer []byte
	for _, field := range []uint32{uint32(len(compressed)), uint32(len(listing)), checksum(compressed), format} {
		footer = binary.BigEndian.AppendUint32(footer, field)
	}
	footer = append(binary.BigEndian.AppendUint32(footer, checksum(footer)), magic...)
	_, err := w.out.Write(append(compressed, footer...))
	return err
}
