package link

import (
	"fmt"
	"slices"
	"time"
)

// Memory is the manager's side of the outbox.
type Memory struct {
	// Stores are the one that the journal is bound to and the one that is asked for, if they have any.
	Stores []Store `json:"stores,omitempty"`
	// Stored is the last write of the outbox that has been dealt with. Stores show its effect.
	Stored int64 `json:"stored,omitempty"`
	// Refused are those among the writes up to Stored that found their store at its hard limit.
	Refused []int64 `json:"refused,omitempty"`
	// Webhooks are those of the bound agent and of every other that has undelivered writes. One with no URL has
	// been removed from its Agent, and its writes are dropped.
	Webhooks []Webhook `json:"webhooks,omitempty"`
	// Namespace and Session are for the webhooks' provenance.
	Namespace string `json:"namespace,omitempty"`
	Session   string `json:"session,omitempty"`
}

// WebhookOf returns nil if the manager has not said what an agent's webhook is.
func (m *Memory) WebhookOf(agent string) *Webhook {
	for i := range m.Webhooks {
		if m.Webhooks[i].Agent == agent {
			return &m.Webhooks[i]
		}
	}
	return nil
}

// Store is the entries of one AgentMemory.
type Store struct {
	Name    string        `json:"name"`
	Entries []MemoryEntry `json:"entries,omitempty"`
}

// MemoryConfig is an agent's memory, as one session has it.
type MemoryConfig struct {
	// MaxEntries and MaxBytes are where the store is full.
	MaxEntries int `json:"maxEntries"`
	MaxBytes   int `json:"maxBytes"`
	// FlushMinTurns is 0 for no flush at all.
	FlushMinTurns int           `json:"flushMinTurns,omitempty"`
	FlushTimeout  time.Duration `json:"flushTimeout"`
	// Webhook says that each write must be delivered to the agent's webhook.
	Webhook bool `json:"webhook,omitempty"`
	// PrivateSession says that nothing may be written to the store that all of the agent's sessions share.
	PrivateSession bool `json:"privateSession,omitempty"`
	// Unlisted says that more people can read the session's log than the store, so no tool result may list the
	// entries of other sessions.
	Unlisted bool `json:"unlisted,omitempty"`
}

// ReadsMemoryOnly reports whether the binding is a private session's, with the shared store. That store has the agent's name.
func (b *Binding) ReadsMemoryOnly() bool {
	return b.Memory != nil && b.Memory.PrivateSession && b.Identity.Memory == b.Identity.Agent
}

// Webhook is where an agent's writes are delivered.
type Webhook struct {
	Agent   string   `json:"agent"`
	URL     string   `json:"url"`
	Headers []Header `json:"headers,omitempty"`
	CA      *Mounted `json:"ca,omitempty"`
	HTTPProxy
}

// Mounts lists the keys that the webhook needs.
func (w *Webhook) Mounts() []*Mounted {
	return mountsOf(w.Headers, w.CA, w.ProxyLogin)
}

// MemoryEntry is one thing that is remembered.
type MemoryEntry struct {
	Target  string `json:"target"`
	Content string `json:"content"`
}

// MemoryChange is one action on a store.
type MemoryChange struct {
	Action  string `json:"action"`
	Target  string `json:"target"`
	Content string `json:"content,omitempty"`
	// Old is the whole content of the entry to replace or remove.
	Old string `json:"old,omitempty"`
}

// The targets of an entry, the actions of a change, and where a write came from.
const (
	MemoryNotes = "notes"
	MemoryUser  = "user"

	MemoryAdd     = "add"
	MemoryReplace = "replace"
	MemoryRemove  = "remove"

	OriginTool   = "memory_tool"
	OriginFlush  = "memory_flush"
	ContextTurn  = "turn"
	ContextFlush = "flush_memories"
)

// MemoryWrite is an accepted change, with its provenance.
type MemoryWrite struct {
	MemoryChange
	// Store is the AgentMemory's name.
	Store   string `json:"store"`
	Agent   string `json:"agent"`
	Origin  string `json:"origin"`
	Context string `json:"context"`
}

// QueuedWrite is a write in a journal's outbox. Seq is the number of its event.
type QueuedWrite struct {
	MemoryWrite
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Turn string    `json:"turn,omitempty"`
}

// ID identifies one of a session's writes, for ever.
func (w QueuedWrite) ID(sessionUID string) string { return fmt.Sprintf("%s-%d", sessionUID, w.Seq) }

// ApplyChange returns entries, of any form, with a change made. added is the entry that holds its content.
// A duplicate is never added, and a replacement whose entry has gone is an addition.
func ApplyChange[E any](entries []E, change MemoryChange, view func(E) MemoryEntry, added E) []E {
	find := func(content string) int {
		return slices.IndexFunc(entries, func(e E) bool { return view(e) == MemoryEntry{change.Target, content} })
	}
	entries = slices.Clone(entries)
	at := len(entries)
	if old := find(change.Old); change.Action != MemoryAdd && old >= 0 {
		entries, at = slices.Delete(entries, old, old+1), old
	}
	if change.Action == MemoryRemove || find(change.Content) >= 0 {
		return entries
	}
	return slices.Insert(entries, at, added)
}

// On returns the entries with the change made.
func (c MemoryChange) On(entries []MemoryEntry) []MemoryEntry {
	return ApplyChange(entries, c, func(e MemoryEntry) MemoryEntry { return e }, MemoryEntry{c.Target, c.Content})
}
