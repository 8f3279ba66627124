package chat

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
)

// draw shows, from the top: the reply so far, what is waited for, the editor, and one line of context.
func (c *chat) draw() {
	style := c.style()
	lines := append(c.feed.Draft(), "")
	for _, waiting := range c.waiting {
		first, _, _ := strings.Cut(safe.Text(waiting.text), "\n")
		lines = append(lines, style.Paint(render.Dim, waiting.mark()+style.Clip(first, 2)))
	}
	if what, hint := c.wait(); what == "" {
		c.since = time.Time{}
	} else {
		if c.since.IsZero() {
			c.since = time.Now()
		}
		lines = append(lines, style.Spinner(what, time.Since(c.since), hint)...)
	}
	mark := style.Paint(render.Bold.And(render.Cyan), "❯ ")
	if c.asking() {
		lines = append(lines, style.Notice(render.Yellow.And(render.Bold), "? ", c.question.text())...)
		mark = style.Paint(render.Bold.And(render.Yellow), "y/s/n ❯ ")
	}
	editor := c.focus().Frame(mark, style.Width)
	editor.Cursor.Line += len(lines)
	lines = append(lines, editor.Lines...)
	for _, line := range c.footer() {
		lines = append(lines, style.Paint(render.Dim, "  "+style.Clip(safe.Line(line), 2)))
	}
	c.screen.Draw(screen.Frame{Lines: lines, Cursor: editor.Cursor})
}

// wait says what the user is waiting for, if anything.
func (c *chat) wait() (what, hint string) {
	obstacle := render.Obstacle(c.status)
	if c.offline != "" {
		obstacle = cmp.Or(obstacle, "Reconnecting: "+c.offline)
	}
	const cancels = " · Ctrl-C cancels"
	switch {
	case c.asking():
		return "", ""
	case c.cancelling:
		return cmp.Or(obstacle, "Cancelling"), ""
	case c.running != "":
		return cmp.Or(obstacle, c.feed.Activity()), cancels
	case c.firstJob() != nil:
		return cmp.Or(obstacle, safe.Line(c.firstJob().what)), cancels
	case len(c.waiting) > 0:
		return cmp.Or(obstacle, "Waiting for the turn to start"), cancels
	case render.Asleep(c.status), c.status.Spec.Suspend:
		return "", ""
	}
	return obstacle, ""
}

func (c *chat) footer() (lines []string) {
	if c.confirmExit {
		return []string{"Ctrl-C again, or Ctrl-D, leaves."}
	}
	for _, command := range candidates(c.focus().Text()) {
		lines = append(lines, fmt.Sprintf("%-19s%s", command.name+" "+command.argument, command.does))
	}
	if len(lines) > 0 {
		return lines
	}
	if len(c.files) > 0 {
		names := make([]string, len(c.files))
		for i, file := range c.files {
			names[i] = file.Name
		}
		lines = append(lines, render.Count(len(names), "file")+" for the next prompt: "+strings.Join(names, ", "))
	}
	switch {
	case c.asking():
		lines = append(lines, "Enter answers · Ctrl-S or /steer sends a new instruction instead")
	case c.running != "" && !c.cancelling:
		lines = append(lines, "Enter queues behind this turn · Ctrl-S or /steer steers it now")
	}
	parts, status := []string{c.status.Spec.AgentRef.Name}, &c.status.Status
	if status.Provider != nil {
		parts = append(parts, status.Provider.Model)
	}
	if c.status.Spec.Permissions != "" {
		parts = append(parts, string(c.status.Spec.Permissions))
	}
	if status.Usage != nil && status.Usage.TotalTokens > 0 {
		parts = append(parts, render.Count(status.Usage.TotalTokens, "token"))
	}
	if state := render.Hibernation(c.status); state != "" {
		parts = append(parts, strings.ToLower(state))
	} else if render.Asleep(c.status) {
		parts = append(parts, "asleep")
	}
	if c.status.Spec.Suspend {
		parts = append(parts, "suspended")
	}
	return append(lines, strings.Join(parts, " · "))
}
