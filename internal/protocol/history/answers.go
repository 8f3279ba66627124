package history

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
)

// logRunBytes is how much of the log one request reads.
const logRunBytes = 2 << 20

// Send takes a whole answer, which it must not keep. It is not called if any of the answer cannot be read.
type Send func(answer []byte) error

// between returns the blocks of a section that may have keys from first to last.
func (r *Reader) between(in section, first, last key) []block {
	blocks := r.index.Sections[in]
	blocks = blocks[sort.Search(len(blocks), func(i int) bool { return blocks[i].Last.compare(first) >= 0 }):]
	return blocks[:sort.Search(len(blocks), func(i int) bool { return blocks[i].First.compare(last) > 0 })]
}

func (r *Reader) find(ctx context.Context, in section, name string, missing error, send Send) error {
	wanted := key{Name: name}
	return r.load(ctx, r.between(in, wanted, wanted), func(records []record) error {
		at := slices.IndexFunc(records, func(found record) bool { return found.key == wanted })
		if at < 0 {
			return missing
		}
		return send(records[at].json)
	})
}

// Turn sends a live.Turn, or returns ErrNoTurn.
func (r *Reader) Turn(ctx context.Context, name string, send Send) error {
	return r.find(ctx, turns, name, NotFound(ErrNoTurn, name), send)
}

// Document sends one of the documents that every history has.
func (r *Reader) Document(ctx context.Context, name Document, send Send) error {
	return r.find(ctx, documents, string(name), damaged("it has no %s", name), send)
}

// Transcript sends a live.Transcript of the messages that follow an event: a child's, or for "" the session's own.
// It returns ErrNoDelegate for a child that the session has never had.
func (r *Reader) Transcript(ctx context.Context, thread string, after, limit int64, send Send) error {
	if thread != "" {
		if err := r.find(ctx, delegates, thread, NotFound(ErrNoDelegate, thread), func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	first := key{thread, min(after, r.index.Journal.Seq) + 1}
	run := pageBlocks(r.between(messages, first, key{thread, math.MaxInt64}), first, limit)
	return r.load(ctx, run, func(records []record) error {
		page, end := Page{Limit: limit}, "]}\n"
		pieces := [][]byte{[]byte(`{"messages":[`)}
		for i := range records {
			message := &records[i]
			if message.Name != thread || message.Seq <= after {
				continue
			}
			if page.Full() {
				end = fmt.Sprintf("],\"next\":%d}\n", message.Seq-1)
				break
			}
			if page.messages > 0 {
				pieces = append(pieces, []byte(","))
			}
			page.Add(message.textBytes)
			pieces = append(pieces, message.json)
		}
		return send(bytes.Join(append(pieces, []byte(end)), nil))
	})
}

// pageBlocks returns as many of the blocks as are sure to have a full page, and the message that follows it.
func pageBlocks(blocks []block, first key, limit int64) []block {
	sure := Page{Limit: limit}
	for i, b := range blocks {
		if sure.Full() || sure.messages+b.Records > limit && b.First.compare(first) >= 0 {
			return blocks[:i+1]
		}
		// The index does not say how much of a block lies before the page.
		if b.First.compare(first) >= 0 {
			sure.messages += b.Records
			sure.textBytes += b.TextBytes
		}
	}
	return blocks
}

// Span returns where a turn lies, or ErrNoTurn. That of "" is the whole log, which has no final event.
func (r *Reader) Span(ctx context.Context, turn string) (span Span, err error) {
	if turn == "" {
		return span, nil
	}
	err = r.find(ctx, spans, turn, NotFound(ErrNoTurn, turn), func(data []byte) error {
		if json.Unmarshal(data, &span) != nil || span.Turn != turn || span.First < 1 || span.Last < 0 || span.Last > r.index.Journal.Seq {
			return damaged("the place of a turn is not valid")
		}
		return nil
	})
	return span, err
}

// Log sends the events of a span that follow an event, in batches that send must not keep. With each batch it says how
// far the log has been read. It sends at least one batch, which may be empty.
func (r *Reader) Log(ctx context.Context, span Span, after int64, send func(batch []Event, through int64) error) error {
	end := r.index.Journal.Seq
	if span.Last != 0 {
		end = span.Last
	}
	after = max(after, span.First-1)
	if after >= end {
		return send(nil, after)
	}
	for blocks := r.between(events, key{Seq: after + 1}, key{Seq: end}); ; {
		count, through := 0, end
		for size := int64(0); count < len(blocks) && (count == 0 || size+blocks[count].Size <= logRunBytes); count++ {
			size += blocks[count].Size
		}
		if count < len(blocks) {
			through = blocks[count-1].Last.Seq
		}
		err := r.load(ctx, blocks[:count], func(records []record) error {
			batch, err := selectEvents(records, &span.Filter, after, end)
			if err != nil {
				return err
			}
			return send(batch, through)
		})
		blocks = blocks[count:]
		if err != nil || len(blocks) == 0 {
			return err
		}
	}
}

func selectEvents(records []record, filter *Filter, after, end int64) (batch []Event, err error) {
	for i := range records {
		e := &records[i]
		if e.Seq <= after || e.Seq > end || !filter.Selects(e.Seq, e.turn) {
			continue
		}
		// A line break would end the event early in a stream of server-sent events.
		if strings.ContainsAny(e.eventType, "\r\n") || bytes.IndexByte(e.json, '\n') >= 0 || bytes.IndexByte(e.json, '\r') >= 0 {
			return nil, damaged("event %d has a line break", e.Seq)
		}
		batch = append(batch, Event{Seq: e.Seq, Turn: e.turn, Type: e.eventType, JSON: e.json})
	}
	return batch, nil
}
