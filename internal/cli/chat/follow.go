package chat

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/withheld"
)

const (
	// replayedTurns is how many finished turns are shown on rejoining.
	replayedTurns = 5
	retryTime     = time.Second
)

// watch keeps the status up to date. The client reconnects, so it ends only for a session that is gone.
func (c *chat) watch() {
	for status, err := range c.session.Watch(c.ctx) {
		if err != nil {
			c.leave(err)
			return
		}
		status = withheld.Stall(c.ctx, c.session, status)
		c.post(func() { c.status = status })
	}
}

// follow reads the log for as long as the chat lasts. The client reconnects a stream that is cut, but gives
// up on one that has never started, as that of a session whose pod cannot start yet.
func (c *chat) follow(joined *v1alpha1.AgentSession) {
	first, omitted := firstReplayed(&joined.Status)
	if omitted > 0 {
		c.post(func() {
			c.say(render.Dim, "· ", "kubectl parley transcript has "+render.Count(omitted, "earlier turn")+".")
		})
	}
	options := client.LogOptions{Follow: true, OnConnection: c.connection}
	for {
		var err error
		if omitted > 0 && options.After == 0 {
			options.After, err = c.before(first)
		}
		if err == nil {
			err = c.read(&options)
		}
		switch {
		case err == nil:
			c.post(func() { c.say(render.Dim, "· ", "The session is closed."); c.leave(errLeft) })
			return
		case errors.Is(err, client.ErrForbidden):
			c.leave(err)
			return
		}
		c.connection(err)
		select {
		case <-time.After(retryTime):
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *chat) connection(lost error) {
	c.post(func() {
		c.offline = ""
		if lost != nil {
			c.offline = strings.Join(strings.Fields(safe.Text(lost.Error())), " ")
		}
	})
}

func firstReplayed(status *v1alpha1.AgentSessionStatus) (name string, omitted int64) {
	turns := status.Turns
	if len(turns) == 0 {
		return "", 0
	}
	open := slices.IndexFunc(turns, func(turn v1alpha1.TurnStatus) bool { return !turn.Phase.Finished() })
	if open < 0 {
		open = len(turns)
	}
	first := max(open-replayedTurns, 0)
	// A steer makes no sense without the start of the turn that it joined.
	if joined := slices.IndexFunc(turns, func(turn v1alpha1.TurnStatus) bool { return turn.Name == turns[first].Joined }); joined >= 0 {
		first = joined
	}
	turns = turns[first:]
	return turns[0].Name, status.TurnCount - int64(len(turns))
}

// before returns the place in the log just before a turn's first event.
func (c *chat) before(turn string) (int64, error) {
	for event, err := range c.session.Log(c.ctx, client.LogOptions{Turn: turn}) {
		if err != nil {
			return 0, err
		} else if event.Turn == turn {
			return event.Seq - 1, nil
		}
	}
	return 0, nil
}

func (c *chat) read(options *client.LogOptions) error {
	for event, err := range c.session.Log(c.ctx, *options) {
		if err != nil {
			return err
		}
		options.After = event.Seq
		c.post(func() { c.event(event) })
	}
	return nil
}

func (c *chat) event(e *live.Event) {
	if e.Type == live.TurnFinished && e.Result != nil && e.Turn == c.running && c.cancelling &&
		e.Result.Phase == string(v1alpha1.TurnCancelled) {
		// The user has just asked for it, and needs no reason.
		e.Result.Message = ""
	}
	c.feed.Event(e)
	switch e.Type {
	case live.TurnAccepted:
		if !slices.ContainsFunc(c.waiting, named(e.Turn)) {
			c.waiting = append(c.waiting, prompt{e.Turn, e.Text, e.Steer != nil})
			c.editor.Remember(safe.Text(e.Text))
		}
	case live.TurnStarted:
		c.running, c.waiting = e.Turn, slices.DeleteFunc(c.waiting, named(e.Turn))
	case live.TurnJoined:
		c.waiting = slices.DeleteFunc(c.waiting, named(e.Turn))
	case live.ApprovalRequested:
		if e.Approval != nil && e.Call != nil {
			c.question = &question{id: e.Approval.ID, tool: safe.Line(cmp.Or(e.Approval.Tool, e.Call.Name)), delegate: safe.Line(render.Label(e))}
		}
	case live.ApprovalDecided, live.ToolResult:
		c.question = nil
	case live.TurnFinished:
		c.waiting = slices.DeleteFunc(c.waiting, named(e.Turn))
		if e.Turn == c.running {
			c.running, c.question, c.cancelling, c.since = "", nil, false, time.Time{}
		}
	}
}
