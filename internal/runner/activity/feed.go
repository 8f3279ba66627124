// Package activity derives from a journal's events what the manager publishes: Kubernetes Events and metrics.
package activity

import (
	"slices"
	"sync"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// Feed holds the latest notices and measures of one journal. It is safe for concurrent use.
type Feed struct {
	mu       sync.Mutex
	notices  []link.Notice
	measures []link.Measure
	// author is that of the last turn that started.
	author string
}

// Observe is a journal.Observer. A journal starts with an Attached event, which empties the feed.
func (f *Feed) Observe(before *journal.State, e *journal.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notice(before, e)
	f.measure(before, e)
}

// Notices returns the latest, oldest first.
func (f *Feed) Notices() []link.Notice {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.notices)
}

// Author returns whom a model call is charged to now, which is empty if that is not known.
func (f *Feed) Author() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.author
}

// Measures returns those that follow an event, and drops the others, which the manager has counted.
func (f *Feed) Measures(counted int64) []link.Measure {
	f.mu.Lock()
	defer f.mu.Unlock()
	if left := link.MeasuresAfter(f.measures, counted); len(left) < len(f.measures) {
		f.measures = slices.Clone(left)
	}
	return slices.Clone(f.measures)
}
