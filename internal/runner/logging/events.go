package logging

import (
	"context"
	"log/slog"

	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
)

// Event is a journal.Observer that logs the decisions among the events.
func Event(before *journal.State, e *journal.Event) {
	write := func(level slog.Level, message string, attrs ...slog.Attr) {
		if e.Turn != "" {
			attrs = append(attrs, slog.String("turn", e.Turn))
		}
		slog.LogAttrs(context.Background(), level, message, attrs...)
	}
	switch body := e.Body.(type) {
	case *journal.Bound:
		write(slog.LevelInfo, "agent bound", slog.String("agent", body.Identity.Agent), slog.Int64("generation", body.Identity.Generation),
			slog.String("provider", activeProvider(body.Chain)))
		logBreaker(before.Chain, body.Chain)
	case *journal.ChainChanged:
		logFallback(before.Chain, body.Chain)
		logBreaker(before.Chain, body.Chain)
	case *journal.BreakerReset:
		write(slog.LevelInfo, "breaker reset")
		logBreaker(before.Chain, before.Chain.Reset())
	case *journal.CheckedOut:
		write(slog.LevelInfo, "repository checked out", slog.String("repository", body.Repository), slog.String("commit", body.Commit))
	case *journal.SetupStarted:
		write(slog.LevelInfo, "setup command started", slog.String("agent", body.Agent), slog.Int("number", body.Number))
	case *journal.SetupFinished:
		write(slog.LevelInfo, "setup command ended", slog.String("agent", body.Agent), slog.Int("number", body.Number),
			slog.Bool("failed", body.Error != ""))
	case *journal.TurnAccepted:
		write(slog.LevelInfo, "turn accepted", slog.String("by", body.By))
	case *journal.TurnStarted:
		write(slog.LevelInfo, "turn started", slog.String("agent", body.Agent))
	case *journal.TurnJoined:
		write(slog.LevelInfo, "steer joined the running turn", slog.String("joined", body.Turn))
	case *journal.TurnPaused:
		write(slog.LevelInfo, "turn paused")
	case *journal.TurnResumed:
		write(slog.LevelInfo, "turn resumed", slog.Bool("afterCrash", !before.Turn(e.Turn).Paused))
	case *journal.TurnFinished:
		level := slog.LevelInfo
		if body.Reason.Failed() {
			level = slog.LevelWarn
		}
		write(level, "turn ended", slog.String("reason", string(body.Reason)))
	case *journal.ApprovalRequested:
		write(slog.LevelInfo, "approval requested", slog.String("approval", body.ID), slog.String("tool", body.Runs))
	case *journal.CallerAsked:
		write(slog.LevelInfo, "caller asked", slog.Int("calls", len(body.CallIDs)))
	case *journal.CallerAnswered:
		write(slog.LevelInfo, "caller answered", slog.Int("calls", len(body.Results)))
	case *journal.ApprovalDecided:
		write(slog.LevelInfo, "approval decided", slog.String("approval", body.ID), slog.Bool("allowed", body.Allowed),
			slog.String("by", body.By))
	case *journal.Snipped:
		write(slog.LevelInfo, "context snipped", slog.Int("messages", len(body.Messages)))
	case *journal.Compacted:
		write(slog.LevelInfo, "context compacted", slog.Int("messages", len(body.Lineages)), slog.String("provider", body.Provider))
	case *journal.ReductionUndone:
		write(slog.LevelInfo, "context reduction undone")
	case *journal.MemoryFlushed:
		write(slog.LevelInfo, "memory flushed", slog.Int("added", body.Added), slog.Bool("failed", body.Failed))
	case *journal.Alert:
		write(slog.LevelWarn, "warning event", slog.String("reason", body.Reason))
	}
}

func logFallback(from, to chain.State) {
	switch {
	case to.Active > from.Active:
		slog.Warn("provider fallback", "from", activeProvider(from), "to", activeProvider(to))
	case to.Active < from.Active:
		slog.Info("provider restored", "from", activeProvider(from), "to", activeProvider(to))
	}
}

func logBreaker(from, to chain.State) {
	switch {
	case to.Open() && !from.Open():
		slog.Warn("breaker opened", "provider", activeProvider(to), "staleCalls", to.Streak)
	case from.Open() && !to.Open():
		slog.Info("breaker closed", "provider", activeProvider(to))
	}
}

func activeProvider(state chain.State) string { return state.Providers[state.Active].Name }
