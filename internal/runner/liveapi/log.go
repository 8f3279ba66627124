package liveapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"net/http"

	"parley.dev/parley/internal/logsafe"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/liveapi/view"
)

const maxPageBytes = 1 << 20

// follower is one reader's place in the journal. It has no queue: it reads the next page when its
// reader has taken the last, so it can neither drop an event nor hold up a turn.
type follower struct {
	view.Log
	history.Filter
	after int64
	// end is the last event to send.
	end int64
	// grew is nil while the journal has more to read.
	grew <-chan struct{}
}

func (s *Server) serveLog(w http.ResponseWriter, r *http.Request, j *journal.Journal) (err error) {
	f := &follower{Log: view.Log{Journal: j}, after: number(r, "after"), end: math.MaxInt64}
	f.Turn = r.URL.Query().Get("turn")
	j.View(func(state *journal.State) {
		if !follows(r) {
			f.end = state.Seq
		}
		if span, known := state.SpanOf(f.Turn); known {
			f.after, f.end = max(f.after, span.First-1), cmp.Or(span.Last, f.end)
		} else if f.Turn != "" {
			err = history.NotFound(history.ErrNoTurn, f.Turn)
		}
	})
	if err == nil && f.Turn != "" {
		err = f.findJoined()
	}
	if err != nil {
		return err
	}
	err = f.run(r.Context(), w, s.limits)
	if _, unwritable := errors.AsType[*json.MarshalerError](err); unwritable || errors.Is(err, journal.ErrCorrupt) ||
		errors.Is(err, journal.ErrTooNew) {
		err = frame.Write(w, link.LogLine{Through: f.after, Error: err.Error()})
	}
	if err != nil && r.Context().Err() == nil {
		// The line that ends a whole answer is missing, so the manager asks again.
		slog.Warn("a read of the log was cut", "cause", logsafe.Cause(err))
	}
	return nil
}

// findJoined is for a reader who starts after the event in which the turn joined another.
func (f *follower) findJoined() error {
	var first int64
	f.Journal.View(func(state *journal.State) {
		span, _ := state.SpanOf(f.Turn)
		first = span.First
	})
	if f.after <= first {
		return nil
	}
	turn, err := f.Journal.Turn(f.Turn)
	if turn != nil {
		f.Joined, f.JoinedAt = turn.Joined, turn.StartSeq
	}
	return err
}

func (f *follower) run(ctx context.Context, w http.ResponseWriter, limits *limits) error {
	for f.after < f.end {
		// A page may be built twice, so it moves a copy of the follower.
		var moved follower
		var unreadable error
		err := limits.send(ctx, w, func() (lines []byte, _ error) {
			moved = *f
			moved.Log = f.Clone()
			lines, unreadable = moved.nextPage()
			moved.ForgetLargeCalls()
			return lines, nil
		})
		if err != nil {
			return err
		}
		*f = moved
		if err := cmp.Or(unreadable, http.NewResponseController(w).Flush()); err != nil {
			return err
		}
		if f.grew != nil && f.after < f.end {
			select {
			case <-f.grew:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return frame.Write(w, link.LogLine{Through: f.after, End: true})
}

// nextPage returns the lines up to an event that cannot be read, with that error.
func (f *follower) nextPage() (lines []byte, err error) {
	page, err := f.Journal.Read(f.after)
	if err != nil {
		return nil, err
	}
	// An event can stand for far more than its own size: the end of a turn has the whole answer.
	for i := 0; i < len(page.Events) && f.after < f.end && len(lines) < maxPageBytes; i++ {
		if lines, err = f.appendEvent(lines, &page.Events[i]); err != nil {
			return lines, err
		}
	}
	f.grew = nil
	if f.after >= page.Last {
		f.grew = page.Grew
	}
	return frame.Append(lines, link.LogLine{Through: f.after})
}

func (f *follower) appendEvent(lines []byte, e *journal.Event) ([]byte, error) {
	f.after = e.Seq
	if !f.Selects(e.Seq, e.Turn) {
		return lines, nil
	}
	own := f.Turn != "" && e.Turn == f.Turn
	if _, final := e.Body.(*journal.TurnFinished); final && own {
		f.end = e.Seq
	}
	if join, joins := e.Body.(*journal.TurnJoined); joins && own {
		f.Joined, f.JoinedAt = join.Turn, e.Seq
	}
	event, err := f.Event(e)
	if event == nil || err != nil {
		return lines, err
	}
	data, err := frame.Append(nil, event)
	if err != nil {
		return lines, err
	}
	return frame.Append(lines, link.LogLine{Through: e.Seq, Type: string(event.Type), Event: data})
}
