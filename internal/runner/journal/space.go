package journal

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// SQLite's log is emptied at a turn's end if it is past this size, and past an eighth of the database's.
	tidyLogAbove = 128 << 10
	// abridgedBytes is how much of a text is kept when the volume has no room for all of it.
	abridgedBytes = 4 << 10
	// attachmentBytes is about what the description of an attachment takes.
	attachmentBytes = 256
)

// ErrVolumeFull means that there was no room for a write, in the volume or in the turn's share of the reserve.
var ErrVolumeFull = errors.New("the volume is full")

// FullVolume returns nil unless the volume is out of space. If it is not, the reserve is made whole.
func (j *Journal) FullVolume() *link.VolumeUse {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.reserve.refill() {
		return nil
	}
	database, log := j.fileSizes()
	used, _ := j.reserve.space()
	return &link.VolumeUse{Journal: database + log, Files: max(used-database-log-j.reserve.held(), 0)}
}

func (j *Journal) fileSizes() (database, log int64) {
	path := filepath.Join(filepath.Dir(j.reserve.path), FileName)
	return sizeOf(path), sizeOf(path + "-wal")
}

// commitOnAnyVolume holds a turn's own steps to its share of the reserve. The events that start, stop and
// end turns may use more, in their shortest form. So a turn that drains its share can always be ended.
func (j *Journal) commitOnAnyVolume(events []Event) error {
	essential := slices.ContainsFunc(events, isEssential)
	err := j.commit(events, j.writeDownTo(func() int64 {
		if essential {
			return max(j.reserve.lessOneShare(), lowestFloor(events))
		}
		return j.reserve.floor
	}))
	if outOfSpace(err) && essential {
		short := abridge(events)
		err = j.commit(short, j.writeDownTo(func() int64 { return lowestFloor(short) }))
	}
	if outOfSpace(err) {
		return fmt.Errorf("%w: %w", ErrVolumeFull, err)
	}
	if err != nil {
		return err
	}
	switch {
	case hasKind(events, &TurnStarted{}) || hasKind(events, &TurnResumed{}):
		// The share must not depend on how much the log has borrowed.
		if j.reserve.inUse() {
			j.emptyLog()
		}
		j.reserve.allot()
	case hasKind(events, &TurnFinished{}):
		if database, log := j.fileSizes(); j.reserve.inUse() || log > max(tidyLogAbove, database/8) {
			j.emptyLog()
		}
	}
	return nil
}

func hasKind(events []Event, kind Body) bool {
	return slices.ContainsFunc(events, func(e Event) bool { return sameKind(e.Body, kind) })
}

// lowestFloor is what essential events must leave of the reserve.
func lowestFloor(events []Event) int64 {
	if (hasKind(events, &TurnAccepted{}) || hasKind(events, &TurnStarted{})) && !hasKind(events, &TurnFinished{}) {
		return startRoom
	}
	return 0
}

// isEssential is false for a running turn's own steps, which it can end without.
func isEssential(e Event) bool {
	switch e.Body.(type) {
	case *TurnAccepted, *TurnStarted, *TurnPaused, *TurnResumed, *TurnFinished, *ApprovalDecided, *Spent:
		return true
	}
	return e.Turn == ""
}

// writeDownTo returns a write that may spend the reserve, but not below a floor. One that is refused costs none of it.
// floor is called when the log has given back what it borrowed.
func (j *Journal) writeDownTo(floor func() int64) func([]Event) error {
	return func(batch []Event) error {
		err := j.store.insert(batch)
		if !outOfSpace(err) {
			return err
		}
		j.emptyLog()
		leave := floor()
		if j.reserve.room()-storedSize(batch) < leave {
			return err
		}
		err = j.reserve.spendOn(max(leave-logRoom, 0), func() error { return j.store.insert(batch) })
		if err != nil {
			j.emptyLog()
		}
		return err
	}
}

// storedSize is about how much the database grows by. It leaves out deltas, whose text is mostly stored with their message.
func storedSize(batch []Event) (bytes int64) {
	for i := range batch {
		if _, isDelta := deltaOf(batch[i].Body); isDelta {
			continue
		}
		if r, err := rowOf(&batch[i]); err == nil {
			bytes += int64(len(r.body) + len(r.packed))
		}
	}
	return bytes
}

// emptyLog may borrow the whole reserve, because the log gives back at least as much as the database grows by.
func (j *Journal) emptyLog() {
	_ = j.reserve.spendOn(0, j.store.checkpoint) // the log then stays as it is, which loses nothing
	j.reserve.takeBack()
}

// abridge returns events with their long texts cut. A turn whose prompt is too long to store is refused.
func abridge(events []Event) (short []Event) {
	for _, e := range events {
		var refusal Body
		switch body := e.Body.(type) {
		case *Replied:
			e.Body = &Replied{Message: conversation.Message{Role: body.Message.Role, Text: clip.Head(body.Message.Text, abridgedBytes)}, Cut: true}
		case *ToolFinished:
			result := *body
			result.Output = clip.Ellipsis(body.Output, abridgedBytes)
			e.Body = &result
		case *SetupFinished:
			result := *body
			result.Output = clip.Tail(body.Output, abridgedBytes)
			e.Body = &result
		case *FilesChanged:
			listing := body.Listing(abridgedBytes)
			for i := range listing.Files {
				listing.Files[i].NoDiff = NoRoomForDiff
			}
			e.Body = &listing
		case *TurnAccepted:
			size := len(body.Prompt) + len(body.OutputSchema) + len(body.Attachments)*attachmentBytes
			if size > abridgedBytes || body.CallerTools != nil {
				e.Body = &TurnAccepted{Digest: body.digest(), By: body.By, PostedAt: body.PostedAt}
				refusal = &TurnFinished{Reason: conversation.Rejected, Message: "The volume has no room for its prompt. " +
					"Free some with a short turn, or raise spec.storage.size. Then send it again under a new name."}
			}
		}
		short = append(short, e)
		endsTheTurn := func(other Event) bool { return other.Turn == e.Turn && sameKind(other.Body, &TurnFinished{}) }
		if refusal != nil && !slices.ContainsFunc(events, endsTheTurn) {
			short = append(short, For(e.Turn, refusal)...)
		}
	}
	return short
}
