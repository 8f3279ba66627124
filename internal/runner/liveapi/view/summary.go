package view

import (
	"maps"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/runner/journal"
)

// Summary returns the runtime summary for a tally of events.
func Summary(tally *journal.Tally) *live.Summary {
	events := map[live.EventType]int64{}
	for _, kind := range journal.Kinds {
		events[kind.Logged] += tally.Kinds[kind.Name] - tally.OfChildren[kind.Name]
		events[ofAChild(kind.Logged)] += tally.OfChildren[kind.Name]
	}
	maps.DeleteFunc(events, func(as live.EventType, n int64) bool { return as == "" || n == 0 })
	replies, compactions := tally.Of(&journal.Replied{}), tally.Of(&journal.Compacted{})
	summary := &live.Summary{
		Turns: events[live.TurnAccepted], Events: events,
		Messages: map[live.Role]int64{
			live.RoleUser: events[live.TurnStarted] + events[live.Steered] + events[live.DelegateStarted], live.RoleAssistant: replies,
			live.RoleTool: events[live.ToolResult], live.RoleGuidance: events[live.Guidance],
		},
		Mutations: map[string]int64{
			"assistant_delta_append": events[live.TextDelta] + tally.JoinedDeltas, "assistant_finalize": replies,
			"tool_delta_append": events[live.ToolDelta], "tool_finalize_replace": events[live.ToolResult],
			"snip_tombstone": tally.SnippedMessages + tally.SnippedAgain,
		},
		ContextReduction: live.ContextReduction{
			SnippedMessages: tally.SnippedMessages, CompactionBoundaries: compactions, CompactedLineages: tally.CompactedLineages,
		},
		Delegates: delegatesOf(tally.Delegates),
		Orchestration: live.Orchestration{
			Groups: maps.Clone(tally.Groups), ChildStopReasons: maps.Clone(tally.ChildReasons),
			Children: tally.Children, ResumedChildren: tally.Resumed,
		},
		Store: live.Store{Compactions: compactions},
	}
	for _, plugin := range tally.Plugins {
		summary.Plugins = append(summary.Plugins, live.Plugin(plugin))
	}
	for _, n := range summary.Messages {
		summary.Store.Messages += n
	}
	for _, n := range tally.Kinds {
		summary.Store.Entries += n
	}
	summary.Lineage = live.Lineage{
		Seen: summary.Store.Messages + compactions, Compacted: tally.CompactedLineages, HighestSourceRevision: tally.HighestRevision,
	}
	return summary
}
