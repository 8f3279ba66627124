package cli

import (
	"context"
	"fmt"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/outgoing"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
)

// leaveSteer stops waiting for a steer whose cancel could stop another turn, and returns what to tell the user.
// It returns "" for a turn that may be cancelled.
func (p *progress) leaveSteer(ctx context.Context, s *client.Session, name string) string {
	if !p.steer {
		return ""
	}
	session, err := s.Get(ctx)
	if err != nil {
		return fmt.Sprintf("steer %q was not cancelled, because it may have joined another turn", name)
	}
	steered := outgoing.SteeredTurn(session, name)
	if steered == "" {
		return ""
	}
	_, _ = s.Turn(name).Detach(ctx) // an entry that stays in the spec does no harm
	return fmt.Sprintf("neither steer %q nor turn %q was cancelled. To stop that turn, run: %s",
		name, steered, p.app.command("cancel", s.Name(), steered))
}

// announceSteer says, once, what became of a steer. joined is "" if it runs as a turn of its own.
func (p *progress) announceSteer(joined string) {
	if !p.steer || p.announced {
		return
	}
	p.announced = true
	text := "No turn was running, so the steer runs as a turn of its own."
	if joined != "" {
		text = fmt.Sprintf("The steer joined turn %q.", joined)
	}
	p.feed.Block(p.feed.Notes.Style().Notice(render.Dim, "· ", safe.Line(text)))
}

// concluded takes the result of a turn whose log could not be read.
func (p *progress) concluded(result *live.Turn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if result != nil && !result.StartedAt.IsZero() {
		p.announceSteer(result.Joined)
	}
}
