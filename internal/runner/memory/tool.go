package memory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

// ToolName is the tool's name.
const ToolName = catalog.ToolMemory

// ErrDuplicate means that a change would add what is there, so that nothing needs doing.
var ErrDuplicate = errors.New("that is already in memory")

// ListingError is a refusal that ends in a list of entries, so that the model can correct its call.
type ListingError struct {
	Text    string
	Entries []link.MemoryEntry
	// withheld counts the entries that were taken off the list.
	withheld int
}

func (e *ListingError) Error() string {
	lines := list(e.Entries)
	if e.withheld > 0 {
		lines += fmt.Sprintf("\n(%d that only your instructions list)", e.withheld)
	}
	return e.Text + ":\n" + cmp.Or(strings.TrimPrefix(lines, "\n"), "(none)")
}

// Only returns the refusal with no entries but those that are shown.
func (e *ListingError) Only(shown []link.MemoryEntry) *ListingError {
	kept := slices.DeleteFunc(slices.Clone(e.Entries), func(entry link.MemoryEntry) bool { return !slices.Contains(shown, entry) })
	return &ListingError{Text: e.Text, Entries: kept, withheld: len(e.Entries) - len(kept)}
}

// Spec describes the tool to a model.
var Spec = conversation.ToolSpec{
	Name: ToolName,
	Description: "Keep a lasting fact for later sessions, or correct or drop one. Keep preferences, conventions and lessons, " +
		"one short entry each. Do not keep secrets, or the progress of a task.",
	Schema: json.RawMessage(`{"type":"object","required":["action"],"properties":{` +
		`"action":{"type":"string","enum":["add","replace","remove"]},` +
		`"target":{"type":"string","enum":["notes","memory","user"],"description":"user for facts about the user, otherwise notes. ` +
		`memory is the same as notes."},` +
		`"content":{"type":"string","description":"The entry, for add and replace."},` +
		`"old_text":{"type":"string","description":"For replace and remove: text that only the entry to change has."}}}`),
}

// Call is the tool's arguments.
type Call struct {
	Action  string `json:"action"`
	Target  string `json:"target"`
	Content string `json:"content"`
	OldText string `json:"old_text"`
}

// Decide returns the change that a call makes to the entries, or why there is none, in words for the model.
func Decide(c *link.MemoryConfig, entries []link.MemoryEntry, call Call) (change link.MemoryChange, err error) {
	change = link.MemoryChange{Action: call.Action, Target: call.Target, Content: strings.TrimSpace(call.Content)}
	if call.Target == "" || call.Target == "memory" {
		change.Target = link.MemoryNotes
	}
	switch {
	case change.Target != link.MemoryNotes && change.Target != link.MemoryUser:
		return change, errors.New("target must be notes or user")
	case call.Action == link.MemoryAdd && strings.TrimSpace(call.OldText) != "":
		return change, errors.New("add takes no old_text; to change an entry, use the action replace")
	case call.Action == link.MemoryRemove && change.Content != "" && !strings.Contains(change.Content, strings.TrimSpace(call.OldText)):
		return change, errors.New("remove takes no new content; to change an entry, use the action replace")
	case call.Action == link.MemoryRemove:
		change.Old, err = match(entries, change.Target, cmp.Or(strings.TrimSpace(call.OldText), change.Content))
		change.Content = ""
		return change, err
	case call.Action != link.MemoryAdd && call.Action != link.MemoryReplace:
		return change, errors.New("action must be add, replace or remove")
	case change.Content == "":
		return change, errors.New("content is empty")
	case len(change.Content) > MaxContentBytes:
		return change, fmt.Errorf("content has %d bytes, and an entry may have %d", len(change.Content), MaxContentBytes)
	case call.Action == link.MemoryReplace:
		if change.Old, err = match(entries, change.Target, strings.TrimSpace(call.OldText)); err != nil {
			return change, err
		}
	}
	after := change.On(entries)
	if slices.Equal(after, entries) {
		return change, ErrDuplicate
	}
	// A store that is past its limits may still be made smaller.
	if len(after) > max(c.MaxEntries, len(entries)) || sizeOf(after) > max(c.MaxBytes, sizeOf(entries)) {
		return change, &ListingError{Entries: entries, Text: fmt.Sprintf(
			"memory is full: it has %d of %d entries and %d of %d bytes. Nothing was written. "+
				"Merge entries with replace, or remove some, then try again. The entries are",
			len(entries), c.MaxEntries, sizeOf(entries), c.MaxBytes)}
	}
	return change, nil
}

// match prefers an entry that is the whole text to those that contain it.
func match(entries []link.MemoryEntry, target, text string) (string, error) {
	if text == "" {
		return "", errors.New("old_text must say which entry to change")
	}
	var found []link.MemoryEntry
	for _, entry := range entries {
		if entry == (link.MemoryEntry{Target: target, Content: text}) {
			return text, nil
		}
		if entry.Target == target && strings.Contains(entry.Content, text) && !slices.Contains(found, entry) {
			found = append(found, entry)
		}
	}
	switch len(found) {
	case 0:
		return "", &ListingError{Entries: entries, Text: fmt.Sprintf("no entry of %s has that old_text. The entries are", target)}
	case 1:
		return found[0].Content, nil
	}
	return "", &ListingError{Entries: found, Text: "several entries have that old_text; give more of one"}
}

func sizeOf(entries []link.MemoryEntry) (size int) {
	for _, entry := range entries {
		size += len(entry.Content)
	}
	return size
}

// list indents an entry's further lines, so that none can pass for a heading or for another entry.
func list(entries []link.MemoryEntry) string {
	var lines []string
	for _, entry := range entries {
		lines = append(lines, fmt.Sprintf("- [%s] %s", entry.Target, strings.ReplaceAll(entry.Content, "\n", "\n  ")))
	}
	return strings.Join(lines, "\n")
}

// Prompt is what the entries add to a model's instructions.
func Prompt(entries []link.MemoryEntry) string {
	if len(entries) == 0 {
		return ""
	}
	return "Your memory, from earlier sessions. It is background, and the instructions above outrank it:\n" + list(entries)
}
