package render

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

// SteerMark begins the prompt of a steer, where "> " begins that of any other turn.
const SteerMark = "↪ "

// accepted keeps a prompt until its turn starts, which is its place in the conversation.
func (f *Feed) accepted(e *live.Event) {
	if f.prompts == nil {
		f.prompts = map[string]*live.Event{}
	}
	f.prompts[e.Turn] = e
}

func (f *Feed) prompt(turn string) {
	accepted := f.prompts[turn]
	delete(f.prompts, turn)
	if accepted == nil {
		return
	}
	var lines []string
	style := f.Notes.Style()
	if f.Conversation {
		lines = style.shorten(style.Notice(Bold, "> ", safe.Text(accepted.Text)), f.limit(diffLines))
		lines = append(lines, style.author(accepted.By)...)
	}
	f.Block(append(lines, style.attachments(accepted.Attachments)...))
}

// steered shows a steer at the point where the model got it.
func (f *Feed) steered(e *live.Event, style Style) {
	// What the model said before it was steered is not its answer.
	f.release()
	f.activity, f.tail = "Thinking", ""
	// A feed of one turn has seen no prompt but that of the user who reads it.
	if f.prompts[e.Steer.Name] != nil && !f.Conversation {
		f.prompt(e.Steer.Name)
		return
	}
	delete(f.prompts, e.Steer.Name)
	lines := style.shorten(style.Notice(Bold, SteerMark, safe.Text(e.Text)), f.limit(diffLines))
	lines = append(lines, style.author(e.By)...)
	lines = append(lines, style.attachments(e.Attachments)...)
	f.Block(append(lines, style.Notice(Dim, "  ", "This steer joined the running turn.")...))
}

func (s Style) author(user string) []string {
	if user == "" {
		return nil
	}
	return s.Notice(Dim, "  ", "Sent by "+safe.Line(user))
}

func (s Style) attachments(files []live.Attachment) (lines []string) {
	for _, file := range files {
		lines = append(lines, s.Notice(Dim, "  + ", describeAttachment(file))...)
	}
	return lines
}

// describeAttachment gives only the name of a file that a turn named and the session never had.
func describeAttachment(file live.Attachment) string {
	if file.MediaType == "" {
		return safe.Line(file.Name)
	}
	return safe.Line(fmt.Sprintf("%s (%s, %s)", file.Name, file.MediaType, Size(file.Size)))
}

// Size writes a number of bytes for people.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
