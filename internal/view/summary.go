package view

import (
	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/journal"
)

// Summary returns the runtime summary for a tally of events.
func Summary(tally *journal.Tally) *live.Summary {
	events := map[live.EventType]int64{}
	for _, kind := range shown {
		if n := tally.Of(kind.body); n > 0 {
			events[kind.as] = n
		}
	}
	summary := &live.Summary{
		Turns: events[live.TurnAccepted], Events: events,
		Messages: map[live.Role]int64{
			live.RoleUser: events[live.TurnStarted], live.RoleAssistant: events[live.Reply],
			live.RoleTool: events[live.ToolResult], live.RoleGuidance: events[live.Guidance],
		},
		Mutations: map[string]int64{
			"assistant_delta_append": events[live.TextDelta], "assistant_finalize": events[live.Reply],
			"tool_delta_append": events[live.ToolDelta], "tool_finalize_replace": events[live.ToolResult], "snip_tombstone": tally.SnippedMessages,
		},
		ContextReduction: live.ContextReduction{SnippedMessages: tally.SnippedMessages},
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
	return summary
}
