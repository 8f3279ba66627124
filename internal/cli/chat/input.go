package chat

import (
	"context"
	"strings"
	"time"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/screen"
)

// question is a call that waits for approval. It has an editor of its own and needs Enter, so that a
// prompt which is being typed when it comes can neither answer it nor be lost.
type question struct {
	id, tool string
	// delegate is the label of the child that asks, if it is one.
	delegate string
	editor   screen.Editor
	answered bool
}

func (q *question) text() string {
	const choices = "y once, s for the session, or n and any reason"
	if q.delegate != "" {
		return "Allow this " + q.tool + " call by [" + q.delegate + "]? " + choices
	}
	return "Allow this " + q.tool + " call? " + choices
}

func (c *chat) asking() bool { return c.question != nil && !c.question.answered && !c.cancelling }

func (c *chat) focus() *screen.Editor {
	if c.asking() {
		return &c.question.editor
	}
	return &c.editor
}

func (c *chat) press(key screen.Key) {
	editor, confirmExit := c.focus(), c.confirmExit
	c.confirmExit = false
	switch {
	case key.Action == screen.Interrupt && c.interrupt():
	case key.Action == screen.Interrupt && editor.Text() != "":
		editor.Set("")
	case key.Action == screen.Interrupt && !confirmExit:
		c.confirmExit = true
	case key.Action == screen.Interrupt, key.Action == screen.EndOfInput && editor.Text() == "":
		c.exit("")
	case key.Action == screen.Redraw:
		c.screen.Clear()
	case key.Action == screen.Complete:
		complete(editor)
	default:
		switch text, sent := editor.Press(key); {
		case sent && strings.TrimSpace(text) != "":
			c.submit(strings.TrimRight(text, " \n"), key.Action == screen.Steer)
		case sent && len(c.files) > 0 && !c.asking():
			c.send(client.AttachmentsOnlyPrompt, key.Action == screen.Steer)
		}
	}
}

func (c *chat) submit(text string, steer bool) {
	switch {
	case isCommand(text):
		c.editor.Remember(text)
		c.command(text)
	case c.asking() && !steer:
		c.answer(c.question, text)
	default:
		c.editor.Remember(text)
		c.send(text, steer)
	}
}

func (c *chat) answer(q *question, text string) {
	word, reason, _ := strings.Cut(strings.TrimSpace(text), " ")
	decide := c.session.Deny
	word = strings.ToLower(strings.TrimRight(word, ",.:"))
	switch {
	// "Yes, but first ..." is no consent to the call as it is.
	case (word == "y" || word == "yes") && reason == "":
		decide = c.session.Approve
	case (word == "s" || word == "session") && reason == "":
		decide = c.session.ApproveForSession
	case word != "n" && word != "no":
		q.editor.Set(text)
		c.screen.Print(c.style().Notice(render.Yellow, "  ",
			"Answer y to allow the call, s to allow this exact call for the rest of the session, or n and any reason to deny it.")...)
		return
	}
	q.answered = true
	c.runAsync(func(ctx context.Context) error { return decide(ctx, q.id, strings.TrimSpace(reason)) }, func(err error) {
		c.showError(err)
		q.answered = err == nil
	})
}

func (c *chat) exit(string) {
	if c.exitStarted.IsZero() {
		c.exitStarted = time.Now()
	}
}
