package compaction

import (
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
)

const (
	// MaxMediaBytes bounds the images and PDFs of a request. In base64 they stay under Anthropic's limit of 32 MB for all of it.
	MaxMediaBytes = 22 << 20
	// noteBytes is about what the lines that name an attachment take, besides the name.
	noteBytes = 128
)

// weighed returns the view with the weights of its attachments.
func (b Budget) weighed(view View) View {
	if b.Weigh != nil {
		view.Messages = b.Weigh(view.Messages)
	}
	return view
}

func weightOf(messages ...conversation.Message) (total conversation.Weight) {
	for i := range messages {
		for _, file := range messages[i].Attachments {
			if !file.Dropped {
				total.Context, total.Media = total.Context+file.Weight.Context, total.Media+file.Weight.Media
			}
		}
	}
	return total
}

// Drop returns a copy of a history in which some messages no longer show some attachments. seqs is in order.
func Drop(history []conversation.Message, seqs []int64, digests []string) []conversation.Message {
	history = slices.Clone(history)
	for i := range history {
		if _, found := slices.BinarySearch(seqs, history[i].Seq); found {
			m := &history[i]
			m.Attachments = dropped(m.Attachments, func(digest string) bool { return slices.Contains(digests, digest) })
			m.Revision, m.Snipped = m.Revision+1, true
		}
	}
	return history
}

func dropped(attachments []conversation.Attachment, chosen func(digest string) bool) []conversation.Attachment {
	attachments = slices.Clone(attachments)
	for i := range attachments {
		attachments[i].Dropped = attachments[i].Dropped || chosen(attachments[i].Digest)
	}
	return attachments
}

// dropOldAttachments goes well below the thresholds, as snipOldResults does. While the request fits, it spares what the user
// attached last, because the next questions are likely to be about that.
func (v View) dropOldAttachments(b Budget, size int, over bool) *Step {
	media := weightOf(v.Messages...).Media
	long, heavy := size > b.SnipAt, media > MaxMediaBytes
	forced, spared := over || heavy, int64(0)
	for i := range v.Messages {
		if m := &v.Messages[i]; m.Role == conversation.User && len(m.Attachments) > 0 && !forced {
			spared = m.Seq
		}
	}
	step, saved, end := &Step{}, 0, v.oldUntil(b, forced)
	for i := range v.Messages {
		m := &v.Messages[i]
		// The prompt of a turn that failed has no reply after it.
		old := i < end || forced && m.Role == conversation.User
		weight := weightOf(*m)
		helps := long && size-saved > b.SnipAt*3/4 && weight.Context > 0 || heavy && media > MaxMediaBytes*3/4 && weight.Media > 0
		if !old || !helps || v.asked(m) || m.Seq == spared {
			continue
		}
		step.Snip, saved, media = append(step.Snip, m.Seq), saved+weight.Context, media-weight.Media
		for _, file := range m.Attachments {
			step.Drop = append(step.Drop, file.Digest)
		}
	}
	if len(step.Snip) == 0 || !forced && size-saved > b.SnipAt && saved < b.SnipAt/10 {
		return nil
	}
	slices.Sort(step.Snip)
	return step
}

// DropLargest is the last resort after an overflow. It returns the largest attachment that the request itself still shows, and
// a step that drops it with those that are dropped already. The step is nil if there is none.
func (b Budget) DropLargest(view View) (*Step, conversation.Attachment) {
	view = b.weighed(view)
	step, largest := &Step{}, conversation.Attachment{}
	for i := range view.Messages {
		m := &view.Messages[i]
		if !view.asked(m) || len(m.Attachments) == 0 {
			continue
		}
		step.Snip = append(step.Snip, m.Seq)
		for _, file := range m.Attachments {
			if file.Dropped {
				step.Drop = append(step.Drop, file.Digest)
			} else if file.Weight.Context > largest.Weight.Context {
				largest = file
			}
		}
	}
	if largest.Digest == "" {
		return nil, largest
	}
	step.Drop = append(step.Drop, largest.Digest)
	return step, largest
}
