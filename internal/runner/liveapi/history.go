package liveapi

import (
	"context"
	"io"
	"maps"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/liveapi/view"
)

// WriteHistory renders all that the live API shows of a journal, in the format of package history.
// Nothing may write to the journal meanwhile.
func WriteHistory(ctx context.Context, w io.Writer, j *journal.Journal) (err error) {
	h := &historyWriter{journal: j, turns: map[string]*history.Span{}, threads: map[string][]threadPart{}}
	j.View(func(state *journal.State) { h.source = history.Journal{ID: state.ID, Seq: state.Seq} })
	if h.out, err = history.NewWriter(w, h.source); err != nil {
		return err
	}
	// The first step finds the turns and the threads for the others.
	for _, step := range []func(context.Context) error{h.writeEvents, h.writeMessages, h.writeTurns, h.writeDocuments} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return h.out.Close()
}

// historyWriter holds one page of the journal at a time, and where each turn and each thread lies.
type historyWriter struct {
	journal *journal.Journal
	source  history.Journal
	out     *history.Writer
	turns   map[string]*history.Span
	// threads has an entry for every child, even one that has no event.
	threads map[string][]threadPart
}

// threadPart is the events of a child in one turn. A child that is resumed much later thus costs no reading of what lies between.
type threadPart struct {
	turn        string
	first, last int64
}

// each visits the events from first to last.
func (h *historyWriter) each(ctx context.Context, first, last int64, visit func(*view.Log, *journal.Event) error) error {
	log := &view.Log{Journal: h.journal}
	for after := first - 1; after < last; {
		if err := ctx.Err(); err != nil {
			return err
		}
		page, err := h.journal.Read(after)
		if err != nil {
			return err
		}
		if len(page.Events) == 0 {
			return journal.ErrCorrupt
		}
		for i := 0; i < len(page.Events) && page.Events[i].Seq <= last; i++ {
			if err := visit(log, &page.Events[i]); err != nil {
				return err
			}
		}
		log.ForgetLargeCalls()
		after = page.Through
	}
	return nil
}

func (h *historyWriter) writeEvents(ctx context.Context) error {
	return h.each(ctx, 1, h.source.Seq, func(log *view.Log, e *journal.Event) error {
		h.locate(e)
		event, err := log.Event(e)
		if event == nil || err != nil {
			return err
		}
		data, err := frame.Append(nil, event)
		if err != nil {
			return err
		}
		return h.out.Event(history.Event{Seq: e.Seq, Turn: e.Turn, Type: string(event.Type), JSON: data})
	})
}

// locate relies on the journal, which admits no event of a turn before its acceptance.
func (h *historyWriter) locate(e *journal.Event) {
	switch body := e.Body.(type) {
	case *journal.TurnAccepted:
		h.turns[e.Turn] = &history.Span{Filter: history.Filter{Turn: e.Turn}, First: e.Seq}
	case *journal.TurnJoined:
		h.turns[e.Turn].Joined, h.turns[e.Turn].JoinedAt = body.Turn, e.Seq
	case *journal.TurnFinished:
		h.turns[e.Turn].Last = e.Seq
	case *journal.DelegationStarted:
		for _, subtask := range body.Subtasks {
			if _, known := h.threads[subtask.ID]; !known {
				h.threads[subtask.ID] = nil
			}
		}
	}
	if e.Thread == "" {
		return
	}
	if parts := h.threads[e.Thread]; len(parts) > 0 && parts[len(parts)-1].turn == e.Turn {
		parts[len(parts)-1].last = e.Seq
	} else {
		h.threads[e.Thread] = append(parts, threadPart{e.Turn, e.Seq, e.Seq})
	}
}

func (h *historyWriter) writeMessages(ctx context.Context) error {
	children := slices.Sorted(maps.Keys(h.threads))
	if err := h.writeThread(ctx, "", threadPart{first: 1, last: h.source.Seq}); err != nil {
		return err
	}
	for _, child := range children {
		for _, part := range h.threads[child] {
			if err := h.writeThread(ctx, child, part); err != nil {
				return err
			}
		}
	}
	for _, child := range children {
		if err := h.out.Delegate(child); err != nil {
			return err
		}
	}
	return nil
}

func (h *historyWriter) writeThread(ctx context.Context, thread string, part threadPart) error {
	return h.each(ctx, part.first, part.last, func(log *view.Log, e *journal.Event) error {
		if e.Thread != thread {
			return nil
		}
		message, err := log.Message(e)
		if message == nil || err != nil {
			return err
		}
		data, err := frame.Append(nil, message)
		if err != nil {
			return err
		}
		return h.out.Message(thread, e.Seq, view.TextBytes(message), data)
	})
}

func (h *historyWriter) writeTurns(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(h.turns))
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		turn, err := view.Turn(h.journal, name)
		if err != nil {
			return err
		}
		answer, err := frame.Append(nil, turn)
		if err != nil {
			return err
		}
		if err := h.out.Turn(name, answer); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := h.out.Span(*h.turns[name]); err != nil {
			return err
		}
	}
	return nil
}

func (h *historyWriter) writeDocuments(context.Context) error {
	if err := writeDocument(h.out, history.Approvals, pendingCallsOf(h.journal)); err != nil {
		return err
	}
	return writeDocument(h.out, history.Summary, summaryOf(h.journal))
}

func writeDocument[T live.PendingCalls | live.Summary](out *history.Writer, name history.Document, document *T) error {
	answer, err := frame.Append(nil, document)
	if err != nil {
		return err
	}
	return out.Document(name, answer)
}
