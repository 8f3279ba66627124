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
// end turns may use all of it, in their shortest form. So a turn that drains its share can always be ended.
func (j *Journal) commitOnAnyVolume(events []Event) error {
	floor, essential := j.reserve.floor, slices.ContainsFunc(events, isEssential)
	if essential {
		floor = j.reserve.lessOneShare()
	}
	err := j.commit(events, j.writeDownTo(floor))
	if outOfSpace(err) && essential {
		err = j.commit(abridge(events), j.writeDownTo(0))
	}
	if outOfSpace(err) {
		return fmt.Errorf("%w: %w", ErrVolumeFull, err)
	}
	if err != nil {
		return err
	}
	for _, e := range events {
		switch e.Body.(type) {
		case *TurnStarted, *TurnResumed:
			j.reserve.allot()
		case *TurnFinished:
			if database, log := j.fileSizes(); log > max(tidyLogAbove, database/8) {
				j.emptyLog()
			}
		}
	}
	return nil
}

// isEssential is false for a running turn's own steps, which it can end without.
func isEssential(e Event) bool {
	switch e.Body.(type) {
	case *TurnAccepted, *TurnStarted, *TurnPaused, *TurnResumed, *TurnFinished, *ApprovalDecided, *Spent:
		return true
	}
	return e.Turn == ""
}

func (j *Journal) writeDownTo(floor int64) func([]Event) error {
	return func(batch []Event) error {
		if err := j.store.insert(batch); !outOfSpace(err) {
			return err
		}
		j.emptyLog()
		return j.reserve.spendOn(floor, func() error { return j.store.insert(batch) })
	}
}

// emptyLog may borrow the whole reserve, because the log gives back at least as much as the database grows by.
func (j *Journal) emptyLog() {
	held := j.reserve.held()
	_ = j.reserve.spendOn(0, j.store.checkpoint) // the log then stays as it is, which loses nothing
	j.reserve.takeBack(held)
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
			if size > abridgedBytes {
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
