package journal

import "maps"

// Tally counts the committed events.
type Tally struct {
	Kinds           map[string]int64 `json:"kinds"`
	SnippedMessages int64            `json:"snippedMessages,omitempty"`
	// Plugins are the last that were loaded.
	Plugins []Plugin `json:"plugins,omitempty"`
}

// Of returns how many events there are with a body of the same kind as this one.
func (t *Tally) Of(body Body) int64 { return t.Kinds[body.kind()] }

// Clone returns a copy that shares nothing.
func (t *Tally) Clone() Tally {
	clone := *t
	clone.Kinds = map[string]int64{}
	maps.Copy(clone.Kinds, t.Kinds)
	return clone
}

func (t *Tally) add(e *Event) {
	switch body := e.Body.(type) {
	case *Summarized:
		// It has counted the deltas, which are not read back.
		*t = body.Tally.Clone()
	case *PluginsLoaded:
		t.Plugins = body.Plugins
	case *Snipped:
		t.SnippedMessages += int64(len(body.Messages))
	}
	if t.Kinds == nil {
		t.Kinds = map[string]int64{}
	}
	t.Kinds[e.Body.kind()]++
}

// summarize puts a Summarized before each turn's final event, and returns the tally after the batch.
func summarize(before *Tally, batch []Event) (summarized []Event, after Tally) {
	after = before.Clone()
	for _, e := range batch {
		if _, final := e.Body.(*TurnFinished); final {
			summary := Event{Turn: e.Turn, Body: &Summarized{Tally: after.Clone()}}
			after.add(&summary)
			summarized = append(summarized, summary)
		}
		after.add(&e)
		summarized = append(summarized, e)
	}
	return summarized, after
}
