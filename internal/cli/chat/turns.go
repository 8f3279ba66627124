package chat

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/outgoing"
	"parley.dev/parley/internal/cli/render"
)

// prompt is a turn that has not started.
type prompt struct {
	turn, text string
	steer      bool
}

func named(turn string) func(prompt) bool { return func(p prompt) bool { return p.turn == turn } }

func (p prompt) mark() string {
	if p.steer {
		return render.SteerMark
	}
	return "> "
}

func (c *chat) steer(text string) {
	if text == "" && len(c.files) == 0 {
		c.showError(errors.New("/steer takes the prompt to send into the running turn"))
		return
	}
	c.send(cmp.Or(text, client.AttachmentsOnlyPrompt), true)
}

func (c *chat) send(text string, steer bool) {
	// The name is known before the log shows it, so the prompt is on the screen once from the start.
	name := outgoing.TurnName()
	c.waiting = append(c.waiting, prompt{name, text, steer})
	q := &c.jobs
	if steer && c.running != "" {
		q = &c.steers
	}
	files, what := c.files, render.SendingPrompt
	c.files = nil
	if len(files) > 0 {
		what = "Sending the prompt with " + render.Count(len(files), "attachment")
	}
	c.enqueue(q, &job{what: what, do: func(ctx context.Context) error {
		return c.deliver(ctx, v1alpha1.Turn{Name: name, Prompt: text, Steer: steer}, files)
	}, then: func(err error) {
		if err == nil {
			c.removeWhenFinished(c.session.Turn(name))
			return
		}
		c.waiting = slices.DeleteFunc(c.waiting, named(name))
		c.restoreFiles(files)
		if c.editor.Text() == "" {
			c.editor.Set(text)
		}
		if errors.Is(err, context.Canceled) {
			c.say(render.Yellow, "✗ ", "Cancelled.")
		} else {
			c.showError(err)
		}
	}})
}

// deliver sends a turn, and cancels it if that fails. It leaves a steer whose cancel could stop another turn.
func (c *chat) deliver(ctx context.Context, entry v1alpha1.Turn, files outgoing.Files) (err error) {
	if err := files.ReadPipes(ctx); err != nil {
		return err
	}
	if entry.Attachments, err = files.Upload(ctx, c.session); err != nil {
		return err
	}
	if _, err = c.session.Send(ctx, entry); err == nil {
		return nil
	}
	cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), exitGracePeriod)
	defer cancel()
	if entry.Steer {
		if session, failed := c.session.Get(cleanUp); failed != nil || outgoing.SteeredTurn(session, entry.Name) != "" {
			return err
		}
	}
	outgoing.Withdraw(cleanUp, c.session, entry.Name, err)
	return err
}

// removeWhenFinished has the client remove a turn's entry from the spec when it has finished.
func (c *chat) removeWhenFinished(turn *client.Turn) {
	go func() {
		_, _ = turn.Wait(c.ctx) // the log shows the outcome
	}()
}

// interrupt stops the first thing that the user is waiting for, and reports whether there was one.
func (c *chat) interrupt() bool {
	switch {
	case c.running != "" && !c.cancelling:
		c.cancelling = true
		c.cancel(c.session.Turn(c.running))
	case c.firstJob() != nil:
		c.firstJob().stop()
	case c.running == "" && len(c.waiting) > 0:
		c.cancel(c.session.Turn(c.waiting[0].turn))
		c.waiting = c.waiting[1:]
	default:
		return false
	}
	return true
}

func (c *chat) cancel(turn *client.Turn) {
	c.runAsync(turn.Cancel, func(err error) {
		c.showError(err)
		if err != nil {
			c.cancelling = false
		} else {
			c.removeWhenFinished(turn)
		}
	})
}
