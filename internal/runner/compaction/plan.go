package compaction

import (
	"cmp"
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
)

// minSaving is the least that is worth a snip, or a call for a summary.
const minSaving = 512

// View is a thread as its model sees it.
type View struct {
	Messages []conversation.Message
	// Request is the Seq of the request that is being worked on.
	Request int64
}

// asked reports whether a message is the request, or a steer that has joined it. Those are never touched.
func (v View) asked(m *conversation.Message) bool {
	return m.Seq == v.Request || m.Steer && m.Seq > v.Request
}

// Step is one reduction. It has either Snip or Middle.
type Step struct {
	// Snip holds the Seq of each message to shorten, in order. Keep is how many bytes of each stay, or 0
	// for a tombstone.
	Snip []int64
	Keep int
	// Drop, if it is set, holds the digests of the attachments that those messages lose. Their text then stays whole.
	Drop []string
	// Middle is the messages to replace with a summary of at most Room bytes.
	Middle []conversation.Message
	Room   int
}

// Next returns the next step toward a budget, or nil. Every step but a compaction that is due makes the
// view smaller, so taking them until there is none comes to an end.
func Next(view View, b Budget) *Step {
	view = b.weighed(view)
	size := b.Fixed + Size(view.Messages)
	// What remains beside the request. If that is nothing, no cut can help, and only the provider knows
	// whether the request really is too long.
	room := b.Limit - b.Fixed - view.requestSize()
	over := size > b.Limit && room > 0
	if step := view.dropOldAttachments(b, size, over); step != nil {
		return step
	}
	if step := view.snipOldResults(b, size, over); step != nil {
		return step
	}
	if over {
		if step := view.cut(room/2, func(m *conversation.Message) bool { return m.Role == conversation.Tool }); step != nil {
			return step
		}
		if step := view.cutRequests(b.Space); step != nil {
			return step
		}
	}
	if size > b.CompactAt || b.Due {
		if step := view.compact(b, room, over); step != nil {
			return step
		}
	}
	if over {
		return view.cut(level(view.otherSizes(), room), func(*conversation.Message) bool { return true })
	}
	return nil
}

// snipOldResults goes well below the threshold and takes no small steps, because each snip invalidates the provider's
// prompt cache from that message on.
func (v View) snipOldResults(b Budget, size int, over bool) *Step {
	if size <= b.SnipAt {
		return nil
	}
	end := v.oldUntil(b, over)
	step, saved := &Step{}, 0
	for i := 0; i < end && size-saved > b.SnipAt*3/4; i++ {
		if m := &v.Messages[i]; m.Role == conversation.Tool && saving(m, 0) >= minSaving {
			step.Snip, saved = append(step.Snip, m.Seq), saved+saving(m, 0)
		}
	}
	if saved == 0 || !over && size-saved > b.SnipAt && saved < b.SnipAt/10 {
		return nil
	}
	return step
}

// oldUntil returns where the recent messages begin. The model has yet to see the last results, and is likely to be working from
// those just before.
func (v View) oldUntil(b Budget, over bool) int {
	end := len(v.Messages)
	for end > 0 && v.Messages[end-1].Role != conversation.Assistant {
		end--
	}
	for spare := b.SnipAt / 4; !over && end > max(len(v.Messages)-b.Keep, 0); end-- {
		spare -= sizeOf(&v.Messages[end-1])
		if spare < 0 {
			break
		}
	}
	return end
}

// cut shortens the chosen messages to a number of bytes each.
func (v View) cut(each int, chosen func(*conversation.Message) bool) *Step {
	step := &Step{Keep: max(each-framing-len(snipMarker)-1, 0)}
	if step.Keep <= tombstoneBytes {
		step.Keep = 0
	}
	for i := range v.Messages {
		if m := &v.Messages[i]; !v.asked(m) && chosen(m) && sizeOf(m) > each && saving(m, step.Keep) > 0 {
			step.Snip = append(step.Snip, m.Seq)
		}
	}
	slices.Sort(step.Snip)
	if len(step.Snip) == 0 {
		return nil
	}
	return step
}

// cutRequests shortens an earlier request that leaves too little of the window for the rest. Compaction never removes the
// first request, so a large one would cause a compaction at every call. A later request that never fitted would force
// every message before it into the summary.
func (v View) cutRequests(space int) *Step {
	if space == 0 || len(v.Messages) == 0 {
		return nil
	}
	return cmp.Or(
		v.cut(space/2, func(m *conversation.Message) bool { return m.Seq == v.Messages[0].Seq && sizeOf(m) > space*3/4 }),
		v.cut(space/8, func(m *conversation.Message) bool { return m.Role == conversation.User && sizeOf(m) > space }),
	)
}

func (v View) compact(b Budget, room int, over bool) *Step {
	if len(v.Messages) == 0 {
		return nil
	}
	step := &Step{Room: min(max(b.CompactAt/6, 4*minSummary), maxSummary)}
	tail := v.exchangeAt(max(len(v.Messages)-b.Keep, 1))
	if over {
		step.Room = min(step.Room, max(room/4, minSummary))
		tail = v.fitTail(tail, room-step.Room)
	}
	fresh := 0
	for i := 1; i < tail; i++ {
		if m := &v.Messages[i]; !v.asked(m) {
			step.Middle = append(step.Middle, *m)
			if !m.Summary {
				fresh += sizeOf(m)
			}
		}
	}
	switch {
	case b.Due && fresh > 0:
		return step
	case fresh < 2*minSummary, !over && fresh < b.CompactAt/4:
		return nil
	}
	step.Room = min(step.Room, Size(step.Middle)-fresh/2-framing)
	return step
}

// exchangeAt moves a boundary back until it does not separate a reply from the messages that depend on it.
func (v View) exchangeAt(at int) int {
	for at > 1 && at < len(v.Messages) && v.dependsOnReply(at) {
		at--
	}
	return at
}

// dependsOnReply reports whether a message makes no sense without the reply before it. That is true of a tool result, and
// of this turn's request to continue or repair an answer.
func (v View) dependsOnReply(at int) bool {
	m := &v.Messages[at]
	return m.Role == conversation.Tool || m.Role == conversation.User && m.Seq > v.Request && !m.Steer
}

// fitTail drops kept messages only if they do not fit, or leave so little space that the next call would compact again. It
// then drops enough to leave space to work in. Tool results are snipped instead.
func (v View) fitTail(tail, room int) int {
	sizes, lasting := make([]int, len(v.Messages)), 0
	for i := range v.Messages {
		if !v.asked(&v.Messages[i]) {
			sizes[i] = sizeOf(&v.Messages[i])
		}
		if i >= tail && v.Messages[i].Role != conversation.Tool {
			lasting += sizes[i]
		}
	}
	kept, room := sum(sizes[tail:]), room-sizes[0]
	if kept <= room && lasting <= room*3/4 {
		return tail
	}
	for last := v.exchangeAt(len(v.Messages) - 1); tail < last && (kept > room/2 || v.dependsOnReply(tail)); tail++ {
		kept -= sizes[tail]
	}
	return tail
}

func (v View) requestSize() (size int) {
	for i := range v.Messages {
		if v.asked(&v.Messages[i]) {
			size += sizeOf(&v.Messages[i])
		}
	}
	return size
}

func (v View) otherSizes() (sizes []int) {
	for i := range v.Messages {
		if !v.asked(&v.Messages[i]) {
			sizes = append(sizes, sizeOf(&v.Messages[i]))
		}
	}
	return sizes
}

// level returns the largest cap under which the sizes add up to no more than room.
func level(sizes []int, room int) int {
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if share := room / (len(sizes) - i); size > share {
			return max(share, 0)
		}
		room -= size
	}
	return slices.Max(append([]int{0}, sizes...))
}

func sum(sizes []int) (total int) {
	for _, size := range sizes {
		total += size
	}
	return total
}
