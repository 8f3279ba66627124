package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
	"parley.dev/parley/internal/cli/withheld"
)

// frameTime is how often a screen is redrawn.
const frameTime = 50 * time.Millisecond

// progress shows one turn while it is waited for.
type progress struct {
	app     *app
	session string
	quiet   bool
	steer   bool
	began   time.Time
	halt    func()
	running sync.WaitGroup

	mu sync.Mutex
	// out and notes are the same screen if both streams are terminals.
	out, notes *screen.Screen
	feed       render.Feed
	status     *v1alpha1.AgentSession
	pending    []v1alpha1.PendingApproval
	name       string
	// uploading says what is being uploaded, if anything.
	uploading string
	// causes and asked hold the causes of the obstacles, and the approvals, that were written as lines.
	causes, asked map[string]bool
	// streamed is true if standard output has had the answer, and logUnavailable if the log cannot be read.
	streamed, logUnavailable, stopping bool
	// announced is true once the user has been told what became of a steer.
	announced bool
}

// newProgress starts to draw. It calls abandon if standard output cannot be written to.
func (a *app) newProgress(ctx context.Context, s *client.Session, flags *turnFlags, abandon func(error)) *progress {
	p := &progress{app: a, session: s.Name(), quiet: flags.quiet, steer: flags.steer, began: time.Now()}
	p.causes, p.asked = map[string]bool{}, map[string]bool{}
	p.out, p.notes = screen.New(a.out), screen.New(a.err)
	p.feed.OmitOutput = flags.schema != "" && a.output == ""
	if a.output == "" && flags.schema == "" && (p.out.Live() || flags.stream) {
		p.feed.Answers = new(sink(p.out))
		if p.out.Live() && p.notes.Live() {
			p.notes, p.feed.Spaced = p.out, true
		}
	}
	p.feed.Notes = sink(p.notes)
	if p.quiet {
		p.feed.Notes.Print = func(...string) {}
	}
	ctx, p.halt = context.WithCancel(context.WithoutCancel(ctx))
	p.running.Go(func() {
		var calls withheld.Calls
		for session, err := range s.Watch(ctx) {
			if err == nil {
				pending, _ := calls.Pending(ctx, s, session) // a call with no input says that it is cut short
				p.observe(withheld.Stall(ctx, s, session), pending)
			}
		}
	})
	p.running.Go(func() {
		for ticks := time.Tick(frameTime); ; {
			select {
			case <-ticks:
				if err := p.draw(); err != nil {
					abandon(err)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return p
}

func (p *progress) observe(session *v1alpha1.AgentSession, pending []v1alpha1.PendingApproval) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status, p.pending = session, pending
	p.report()
}

// report writes what only status can tell.
func (p *progress) report() {
	obstacle := p.obstacle()
	if cause := causeOf(obstacle); obstacle != "" && !p.causes[cause] && !p.notes.Live() {
		p.causes[cause] = true
		p.feed.Block(p.feed.Notes.Style().Notice(render.Dim, "· ", obstacle))
	}
	for _, pending := range p.pending {
		// The log shows this turn's own calls, but not one that holds up a turn ahead of it.
		// Such a call does not hold up a steer, which takes its place.
		ahead := pending.Turn != p.name && !p.steer
		if p.name != "" && !p.asked[pending.ID] && (p.logUnavailable || ahead) && !pending.Answered {
			p.notes.Print(pendingCall(render.StyleOf(p.notes), pending)...)
			p.ask(pending.ID)
		}
	}
}

func (p *progress) obstacle() string {
	return cmp.Or(render.Obstacle(p.status), render.Ahead(p.status, p.name, p.steer))
}

// causeOf reduces an obstacle to what stays the same while its cause does. The first sentence of a condition's message
// names the cause, and the rest is advice or a quote. Counts and times are left out. The words are sorted, because
// the scheduler orders its reasons by their counts.
func causeOf(obstacle string) string {
	sentence, _, _ := strings.Cut(obstacle, ". ")
	words := strings.FieldsFunc(sentence, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",()", r) })
	words = slices.DeleteFunc(words, func(word string) bool { return unicode.IsDigit(rune(word[0])) })
	slices.Sort(words)
	return strings.Join(words, " ")
}

func pendingCall(style render.Style, pending v1alpha1.PendingApproval) []string {
	lines := style.Call(&live.ToolCall{Name: pending.Tool, Input: json.RawMessage(pending.Input)})
	if pending.InputTruncated {
		lines = append(lines, style.Notice(render.Yellow, "! ", "The input is cut short here. Read all of it with kubectl parley logs.")...)
	}
	return style.Marked(pending.Delegate, lines)
}

func (p *progress) ask(id string) {
	p.asked[id] = true
	p.notes.Print(p.app.howToDecide(render.StyleOf(p.notes), p.session, id)...)
}

func (a *app) howToDecide(style render.Style, session, id string) []string {
	return []string{
		style.Paint(render.Yellow, "  This call waits for approval. Run one of:"),
		"    " + a.command("approve", session, id),
		"    " + a.command("approve", session, id, "--for-session"),
		"    " + a.command("deny", session, id),
	}
}

func (p *progress) accepted(turn string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.name = turn
	p.report()
}

func (p *progress) event(e *live.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.out != p.notes && e.Type != live.TextDelta {
		// Both may be on one terminal all the same, as with | tee.
		p.notes.Draw(screen.Frame{})
	}
	p.feed.Event(e)
	switch {
	case e.Type == live.TurnStarted:
		p.announceSteer("")
	case e.Type == live.TurnJoined && e.Steer != nil:
		p.announceSteer(e.Steer.Joined)
	case e.Type == live.TurnFinished:
		p.streamed = p.feed.Answers != nil
	case e.Type == live.ApprovalRequested && e.Call != nil && e.Approval != nil:
		if style := render.StyleOf(p.notes); p.quiet {
			p.notes.Print(style.Marked(render.Label(e), style.Request(e.Call, e.Approval))...)
		}
		p.ask(e.Approval.ID)
	}
	return nil
}

// useStatusOnly follows the turn by the session's status, because its log cannot be read.
func (p *progress) useStatusOnly(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logUnavailable = true
	p.feed.Block(p.feed.Notes.Style().Notice(render.Yellow, "! ",
		"The turn cannot be followed, so only its result will be shown: "+safe.Text(cause.Error())))
	p.report()
}

// cancelling reports whether something holds the session up, so that the turn's end is not worth a wait.
func (p *progress) cancelling() (heldUp bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopping = true
	return render.Obstacle(p.status) != ""
}

func (p *progress) draw() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	draft := p.feed.Draft()
	if p.feed.Answers != nil && p.out != p.notes {
		// Only one of them can have a frame, and a pipe may lead to the terminal that it would be on.
		p.out.Draw(screen.Frame{Lines: draft})
		p.notes.Draw(screen.Frame{})
		return p.out.Err()
	}
	if p.quiet && p.feed.Answers == nil {
		draft = nil
	} else if !p.quiet {
		what := cmp.Or(p.obstacle(), p.feed.Activity(), p.uploading, render.SendingPrompt)
		if p.stopping {
			what = "Cancelling the turn"
		}
		draft = append(draft, render.StyleOf(p.notes).Spinner(what, time.Since(p.began), "")...)
	}
	p.notes.Draw(screen.Frame{Lines: draft})
	return p.out.Err()
}

// stop takes the frame away, and returns any error of writing the answer.
func (p *progress) stop() error {
	p.halt()
	p.running.Wait()
	p.feed.Flush()
	p.out.Draw(screen.Frame{})
	p.notes.Draw(screen.Frame{})
	return p.out.Err()
}
