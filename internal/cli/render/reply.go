package render

import "strings"

// reply is a model's text as it arrives. Its lines are given out once, when nothing can change them.
type reply struct {
	// style is fixed for the reply, because another width would number its lines differently.
	style  Style
	source strings.Builder
	// given counts the lines that are out, and judged the bytes of source that they were chosen from.
	given, judged int
	// draft is the rendering of the first drafted bytes.
	draft   []string
	drafted int
}

// settle returns the lines that have become final. A line of source that is not whole may yet turn
// out to be anything, so it has no part in that.
func (r *reply) settle() []string {
	source := r.source.String()
	whole := strings.LastIndexByte(source, '\n') + 1
	if whole == r.judged {
		return nil
	}
	r.judged = whole
	lines, open := r.style.markdown(source[:whole])
	return r.give(lines[:len(lines)-open])
}

// unsettled returns the lines behind those that are out, as they look now.
func (r *reply) unsettled() []string {
	if r.drafted != r.source.Len() {
		r.draft, r.drafted = r.style.Markdown(r.source.String()), r.source.Len()
	}
	return r.draft[min(r.given, len(r.draft)):]
}

// finish returns all the lines that are not out.
func (r *reply) finish() []string { return r.give(r.style.Markdown(r.source.String())) }

func (r *reply) give(lines []string) []string {
	fresh := lines[min(r.given, len(lines)):]
	r.given += len(fresh)
	return fresh
}
