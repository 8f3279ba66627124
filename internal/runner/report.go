package runner

import (
	"cmp"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// holdReport returns how much longer a report may wait for work that has just begun, and often ends at once.
func (r *Runner) holdReport() time.Duration {
	if request := r.allowance.Request(); request != nil && request.Shortfall != nil {
		return 0
	}
	if r.awaited != nil {
		return quickBinding - time.Since(r.awaited.startedAt)
	}
	if r.preparation != nil {
		return quickBinding - time.Since(r.preparation.startedAt)
	}
	if last, _ := r.Observed.Get(); r.active == nil || last != nil && last.Busy {
		return 0
	}
	r.heldAt = cmp.Or(r.heldAt, time.Now())
	return quickTurn - time.Since(r.heldAt)
}

// report publishes the observed state, unless it is as before.
func (r *Runner) report(desired *link.Desired, problem *link.Problem) {
	r.heldAt = time.Time{}
	observed := &link.Observed{Stamp: desired.Stamp, Busy: r.busy(problem), Problem: problem, Progress: r.progress()}
	observed.GrantRequest = r.grantRequest()
	if r.Readable() != nil {
		if err := r.recall(desired.Turns); err != nil && problem == nil {
			observed.Problem = r.problemOf(err)
		}
		r.journal.View(func(state *journal.State) {
			observed.Journal = summarize(state, desired.Turns, r.recalled)
			observed.Journal.Notices = r.activity.Notices()
			// Until the journal has been adopted, its measures are another session's.
			if state.SessionUID == desired.SessionUID {
				observed.Journal.Measures = r.activity.Measures(desired.JournalSeq)
			}
		})
		if use := r.journal.FullVolume(); use != nil {
			observed.Journal.VolumeFull, observed.Journal.VolumeUse = true, *use
		}
	}
	last, _ := r.Observed.Get()
	logStall(cmp.Or(last, &link.Observed{}).Problem, observed.Problem)
	if !reflect.DeepEqual(last, observed) {
		r.Observed.Set(observed)
	}
}

// reportLast reports what the stop has cut short. If the session was deleted, no later runner will.
// It keeps the last stamp, because nothing that was asked since has been done.
func (r *Runner) reportLast() {
	last, _ := r.Observed.Get()
	desired, _ := r.Desired.Get()
	if last == nil || last.Journal == nil {
		return
	}
	answered := *desired
	answered.Stamp, r.flush = last.Stamp, nil
	r.report(&answered, last.Problem)
}

// logStall leaves out the message, which may quote a server or the sandbox. The session's status has it.
func logStall(from, to *link.Problem) {
	switch {
	case to != nil && (from == nil || from.Reason != to.Reason):
		slog.Warn("stalled", "reason", to.Reason)
	case to == nil && from != nil:
		slog.Info("stall ended", "reason", from.Reason)
	}
}

// busy is false for a turn whose end the journal cannot record, so that its pod can still be removed.
func (r *Runner) busy(problem *link.Problem) bool {
	return r.flush != nil || r.active != nil && (problem == nil || !r.active.task.ended())
}

// recall reads back the turns that are still in the inbox long after they ended.
func (r *Runner) recall(inbox []link.Turn) (err error) {
	recalled := map[string]*journal.Turn{}
	for _, entry := range inbox {
		var retired bool
		r.journal.View(func(state *journal.State) {
			_, seen := state.SpanOf(entry.Name)
			retired = seen && state.Turn(entry.Name) == nil
		})
		turn := r.recalled[entry.Name]
		if retired && turn == nil {
			if turn, err = r.journal.Turn(entry.Name); err != nil {
				return err
			}
		}
		if retired {
			recalled[entry.Name] = turn
		}
	}
	r.recalled = recalled
	return nil
}

func summarize(state *journal.State, inbox []link.Turn, recalled map[string]*journal.Turn) *link.Summary {
	summary := &link.Summary{
		ID: state.ID, Seq: state.Seq, Binding: state.Binding, Chain: state.Chain.Report(), BreakerReset: state.BreakerReset,
		Checkout: (*link.Checkout)(state.Checkout), PullRequests: slices.Clone(state.Publishing.PullRequests),
		Usage: state.Usage, TurnCount: state.TurnCount(), LastActivity: state.LastActivity,
		Outbox: append([]link.QueuedWrite(nil), state.Memory.Outbox...), Undelivered: undelivered(state),
	}
	turns := slices.AppendSeq(slices.Clone(state.Turns), maps.Values(recalled))
	slices.SortFunc(turns, func(a, b *journal.Turn) int { return cmp.Compare(a.AcceptSeq, b.AcceptSeq) })
	wanted := map[*journal.Turn]bool{}
	for _, turn := range state.Queue {
		wanted[turn] = true
	}
	for _, entry := range inbox {
		if turn := cmp.Or(state.Turn(entry.Name), recalled[entry.Name]); turn != nil {
			wanted[turn] = true
		}
	}
	others, room := link.RecentTurns, link.MaxTextBytes
	for i := len(turns) - 1; i >= 0 && others+len(wanted) > 0; i-- {
		turn := turns[i]
		switch {
		case wanted[turn]:
			delete(wanted, turn)
		case others > 0:
			others--
		default:
			continue
		}
		entry := summarizeTurn(turn, min(room, link.MaxOutputBytes))
		room = max(room-len(entry.Output)-len(entry.Structured), 0)
		entry.Changed = link.ChangedFiles(turn.Changed.Listing(room))
		for _, file := range entry.Changed.Files {
			room -= len(file.Path)
		}
		summary.Turns = append(summary.Turns, entry)
	}
	slices.Reverse(summary.Turns)
	return summary
}

func summarizeTurn(turn *journal.Turn, outputBytes int) link.TurnSummary {
	entry := link.TurnSummary{
		Name: turn.Name, PromptDigest: turn.PromptDigest, Agent: turn.Agent, Provider: turn.Provider, Reason: turn.Reason, Message: turn.Message,
		Warnings: slices.Clone(turn.Warnings), Usage: turn.Usage, StartedAt: turn.StartedAt, FinishedAt: turn.FinishedAt,
		Joined: turn.Joined, By: turn.By, Posted: turn.PostedAt != 0,
	}
	if request := turn.Awaiting(); request != nil {
		input := clip.Head(request.Input, link.MaxInputBytes)
		entry.Awaiting = &link.PendingApproval{
			ID: request.ID, Tool: request.Tool, Input: input, InputTruncated: len(input) < len(request.Input), Deadline: request.Deadline,
			Delegate: request.Label,
		}
	}
	if turn.Wait != nil {
		entry.CallerDeadline = turn.Wait.Deadline
	}
	// What a model says between its calls is not yet an answer.
	if turn.Finished() {
		if len(turn.Structured) <= outputBytes {
			entry.Structured = turn.Structured
		}
		entry.Output = clip.Head(turn.Output, outputBytes)
		entry.OutputTruncated = len(entry.Output) < len(turn.Output)
	}
	return entry
}
