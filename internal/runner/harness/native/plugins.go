package native

import (
	"slices"

	"parley.dev/parley/internal/plugin"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

// hookedCall is one call with the plugins' hooks for it. Its methods return the events of each step.
type hookedCall struct {
	call conversation.ToolCall
	plugin.Hooks
}

func (h hookedCall) note(note plugin.Note) journal.PluginNote {
	return journal.PluginNote{Plugin: note.Plugin, CallID: h.call.ID, Text: note.Text}
}

func (h hookedCall) blocked() []journal.Body {
	result := tool.Failure("plugin %q blocks the tool %s, so the call was not run.", h.Block.Plugin, h.call.Name)
	return append([]journal.Body{
		&journal.PluginBlocked{PluginNote: h.note(*h.Block)},
		&journal.ToolFinished{CallID: h.call.ID, Output: result.Output, IsError: true, Blocked: true, Plugin: h.Block.Plugin},
	}, h.guidance(*h.Block)...)
}

func (h hookedCall) started() (bodies []journal.Body) {
	for _, note := range h.Before {
		bodies = append(bodies, &journal.PluginPreflight{PluginNote: h.note(note)})
	}
	return append(bodies, &journal.ToolStarted{CallID: h.call.ID})
}

func (h hookedCall) finished(result tool.Result) []journal.Body {
	bodies := []journal.Body{&journal.ToolFinished{
		CallID: h.call.ID, Output: result.Output, IsError: result.IsError, Stopped: result.Stopped,
		Plugin: result.Plugin, Attachments: result.Attachments,
	}}
	if result.Plugin != "" {
		bodies = append(bodies, &journal.PluginAnswered{PluginNote: h.note(plugin.Note{Plugin: result.Plugin, Text: result.Output})})
	}
	if notes := slices.Concat(h.Before, h.After); len(notes) > 0 {
		bodies = append(bodies, h.guidance(notes[0])...)
	}
	return bodies
}

// guidance joins the text from all plugins into one message for the call. Its event names the first plugin.
func (h hookedCall) guidance(first plugin.Note) []journal.Body {
	first.Text = h.Guidance(h.call.Name)
	return []journal.Body{&journal.PluginContext{PluginNote: h.note(first)}, &journal.Guidance{Text: first.Text, Attached: true}}
}
