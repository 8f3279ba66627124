package liveapi

import (
	"fmt"
	"net/http"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/liveapi/view"
)

// document returns the handler of a route whose answer is one JSON document, derived from the journal.
func document[T any](s *Server, derive func(*http.Request, *journal.Journal) (*T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request, j *journal.Journal) error {
		w.Header().Set("Content-Type", "application/json")
		return s.limits.send(r.Context(), w, func() ([]byte, error) {
			value, err := derive(r, j)
			if err != nil {
				return nil, err
			}
			return frame.Append(nil, value)
		})
	}
}

func transcript(r *http.Request, j *journal.Journal) (*live.Transcript, error) {
	child, after := r.URL.Query().Get("delegate"), number(r, "after")
	known := child == ""
	j.View(func(state *journal.State) {
		if delegate := state.Delegate(child); delegate != nil {
			known, after = true, max(after, delegate.First)
		}
	})
	if !known {
		return nil, history.NotFound(history.ErrNoDelegate, child)
	}
	return view.Transcript(j, child, after, number(r, "limit"))
}

func turn(r *http.Request, j *journal.Journal) (*live.Turn, error) {
	name := r.URL.Query().Get("turn")
	turn, err := view.Turn(j, name)
	if turn == nil && err == nil {
		err = history.NotFound(history.ErrNoTurn, name)
	}
	return turn, err
}

func summary(_ *http.Request, j *journal.Journal) (*live.Summary, error) { return summaryOf(j), nil }

func summaryOf(j *journal.Journal) (summary *live.Summary) {
	j.View(func(state *journal.State) { summary = view.Summary(&state.Tally) })
	return summary
}

func pendingCalls(_ *http.Request, j *journal.Journal) (*live.PendingCalls, error) {
	return pendingCallsOf(j), nil
}

func pendingCallsOf(j *journal.Journal) *live.PendingCalls {
	pending := &live.PendingCalls{Calls: []live.PendingCall{}}
	j.View(func(state *journal.State) {
		for _, turn := range state.Queue {
			if call := turn.Awaiting(); call != nil {
				pending.Calls = append(pending.Calls, live.PendingCall{
					ID: call.ID, Turn: turn.Name, Delegate: call.Label, Tool: call.Tool, Input: call.Input, Deadline: call.Deadline,
				})
			}
		}
	})
	return pending
}

func trace(r *http.Request, j *journal.Journal) (*link.Trace, error) {
	trace, err := view.Trace(j, number(r, "seq"), r.URL.Query().Get("content") == "true")
	if trace == nil && err == nil {
		err = fmt.Errorf("%w that ends at event %d", history.ErrNoTurn, number(r, "seq"))
	}
	return trace, err
}
