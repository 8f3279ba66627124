package render

import (
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

// plugin shows what a plugin did. Its words about a call are shown once, with the call's result, because
// that event has those of every hook.
func (f *Feed) plugin(e *live.Event, style Style) {
	name := "Plugin " + safe.Line(e.Plugin)
	if e.Call != nil && (e.Type == live.PluginToolPreflight || e.Type == live.PluginToolBlock) {
		// These come before the event that would show the call.
		f.tool(e, style)
	}
	switch e.Type {
	case live.PluginToolPreflight:
		f.Notes.Print(style.Notice(Dim, "  ", name+" has guidance for this call.")...)
	case live.PluginToolBlock:
		f.Notes.Print(style.Notice(Yellow, "  ", name+" blocks this call.")...)
	case live.PluginVirtualToolResult:
		f.Notes.Print(style.Notice(Dim, "  ", name+" gave this result.")...)
	case live.PluginToolContext:
		f.said = e.Text
		f.Notes.Print(style.shorten(style.Notice(Dim, "  ", safe.Text(e.Text)), f.limit(outputLines))...)
	default:
		f.Block(style.Notice(Dim, "· ", name+": "+safe.Text(e.Text)))
	}
}

// guidance follows a reply only to have it corrected, so that reply is not the answer.
func (f *Feed) guidance(text string, style Style) {
	f.release()
	if news := strings.TrimSuffix(text, f.said); f.Whole && news != "" && news != live.NotePrefix {
		f.Block(style.Notice(Dim, "· ", safe.Text(strings.TrimSuffix(news, " "))))
	}
	f.said = ""
}
