// Package history is what the live API shows of a journal, rendered once, in a form that can be read from a bucket in pieces.
// A runner writes it and the manager reads it. The manager passes the JSON on without decoding it, so a later release serves it too.
//
//	block ...   a zstd frame of records, which are sorted by key within their section
//	index       a zstd frame of JSON, with the place, the keys and the CRC-32C of every block
//	footer      the index's length, size and CRC-32C, the format, the CRC-32C of those four, and the magic
//
// The footer's numbers have 32 bits, big-endian. Every later format must keep the footer, so that it is known to be later.
package history

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

const (
	format = 1
	magic  = "PARLEYHS"

	footerFieldBytes = 16
	footerBytes      = footerFieldBytes + crc32.Size + 8

	// A block ends once it has blockBytes or blockRecords. A larger record has a block to itself.
	blockBytes   = 256 << 10
	blockRecords = 4096
	// maxBlockBytes is above the largest event, even if JSON escapes every byte of it.
	maxBlockBytes = 128 << 20
	// maxIndexBytes is enough for about 100 GB of blocks, before compression.
	maxIndexBytes = 64 << 20
)

// The errors of a history that reading it again will not mend.
var (
	ErrDamaged = errors.New("its history is damaged")
	ErrTooNew  = errors.New("its history was written by a newer version of Parley")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// section is a run of blocks that hold one kind of record.
type section string

const (
	// events are keyed by number, and messages by thread and number. All others are keyed by name.
	events    section = "events"
	messages  section = "messages"
	delegates section = "delegates"
	spans     section = "spans"
	turns     section = "turns"
	documents section = "documents"
)

// Document names an answer of which a history has one.
type Document string

// The values of Document, in the order in which they are written.
const (
	Approvals Document = "approvals"
	Summary   Document = "summary"
)

// Journal says what a history was made from.
type Journal struct {
	ID  string `json:"id"`
	Seq int64  `json:"seq"`
}

type index struct {
	Journal  Journal             `json:"journal"`
	Sections map[section][]block `json:"sections"`
}

type block struct {
	First key `json:"first"`
	Last  key `json:"last"`
	// Length is that in the file, and Size that of the records.
	Offset   int64  `json:"offset"`
	Length   int64  `json:"length"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"checksum"`
	// Records and TextBytes tell a reader which blocks a page of the transcript needs.
	Records   int64 `json:"records"`
	TextBytes int64 `json:"textBytes,omitempty"`
}

type key struct {
	Name string `json:"name,omitempty"`
	Seq  int64  `json:"seq,omitempty"`
}

func (k key) compare(other key) int {
	return cmp.Or(strings.Compare(k.Name, other.Name), cmp.Compare(k.Seq, other.Seq))
}

// record is stored as two unsigned varints, and then four strings that each follow their length.
type record struct {
	key
	// textBytes is set for a message, and turn and eventType for an event.
	textBytes       int64
	turn, eventType string
	json            []byte
}

func (r *record) appendTo(data []byte) []byte {
	data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(r.Seq)), uint64(r.textBytes))
	for _, field := range [][]byte{[]byte(r.Name), []byte(r.turn), []byte(r.eventType), r.json} {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	return data
}

// fields takes records from the front of a block. Once one is cut short, failed stays true.
type fields struct {
	rest   []byte
	failed bool
}

func (f *fields) record() record {
	seq, textBytes := f.number(), f.number()
	name, turn, eventType := string(f.bytes()), string(f.bytes()), string(f.bytes())
	return record{key: key{name, seq}, textBytes: textBytes, turn: turn, eventType: eventType, json: f.bytes()}
}

func (f *fields) number() int64 {
	value, width := binary.Uvarint(f.rest)
	if width <= 0 || int64(value) < 0 {
		f.failed = true
		return 0
	}
	f.rest = f.rest[width:]
	return int64(value)
}

func (f *fields) bytes() []byte {
	length := f.number()
	if length > int64(len(f.rest)) {
		f.failed = true
		return nil
	}
	value := f.rest[:length:length]
	f.rest = f.rest[length:]
	return value
}
