package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

// Message shows one entry of a transcript under a heading.
func (s Style) Message(m *live.Message) []string {
	heading := fmt.Sprintf("## %s (%s)", m.Role, m.Turn)
	switch {
	case m.Blocked:
		heading += ", blocked by plugin " + m.Plugin
	case m.IsError:
		heading += ", failed"
	case m.Plugin != "":
		heading += ", answered by plugin " + m.Plugin
	}
	// Each part is rendered by itself, so a fence that a model left open ends with its message.
	lines := s.Markdown(safe.Line(heading))
	add := func(source string) { lines = append(append(lines, ""), s.Markdown(source)...) }
	if m.Role == live.RoleTool {
		add(fenced(safe.Text(m.Text)))
	} else if m.Text != "" {
		add(m.Text)
	}
	for _, call := range m.Calls {
		add(fenced(safe.Exact(call.Name + " " + inputOf(&call))))
	}
	return lines
}

func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}

// Summary shows a runtime summary as a Markdown document.
func (s Style) Summary(session string, summary *live.Summary) []string {
	source := fmt.Sprintf("# Session %s\n\n- Turns: %d\n- Messages: %d\n- Journal entries: %d\n- Messages shortened for the model: %d\n",
		safe.Line(session), summary.Turns, summary.Store.Messages, summary.Store.Entries, summary.ContextReduction.SnippedMessages)
	return s.Markdown(source + plugins(summary.Plugins) + counts("Messages", "Role", summary.Messages) + counts("Events", "Type", summary.Events) + counts("Mutations", "Kind", summary.Mutations))
}

// cellEscapes keep a manifest's text, which may come from the workspace, inside its cell and inert.
var cellEscapes = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`)

func plugins(list []live.Plugin) string {
	if len(list) == 0 {
		return ""
	}
	table := "\n## Plugins\n\n| Name | Version | Description | Tools |\n|---|---|---|---|\n"
	for _, plugin := range list {
		for _, cell := range []string{plugin.Name, plugin.Version, plugin.Description, strings.Join(plugin.Tools, ", ")} {
			table += "| " + cellEscapes.Replace(safe.Line(strings.Join(strings.Fields(cell), " "))) + " "
		}
		table += "|\n"
	}
	return table
}

func counts[Key ~string](title, column string, tally map[Key]int64) string {
	table := fmt.Sprintf("\n## %s\n\n| %s | Count |\n|---|--:|\n", title, column)
	for _, key := range slices.Sorted(maps.Keys(tally)) {
		table += fmt.Sprintf("| %s | %d |\n", safe.Line(string(key)), tally[key])
	}
	return table
}
