package live

import "time"

// Memories is one page of the memories that the caller may use, in order of name. Empty ones are left out.
type Memories struct {
	Items []Memory `json:"items"`
	// Next is the value of "after" for the next page, or empty on the last.
	Next string `json:"next,omitempty"`
}

// Memory is the content of one AgentMemory.
type Memory struct {
	Name  string `json:"name"`
	Agent string `json:"agent,omitempty"`
	// Scope is the memoryScope that it is for. If there is none, Session names the private session whose own memory it is.
	Scope   string        `json:"scope,omitempty"`
	Session string        `json:"session,omitempty"`
	Entries []MemoryEntry `json:"entries"`
}

// MemoryEntry is one thing that is remembered.
type MemoryEntry struct {
	// ID is what a deletion names. An entry that was stored without one gets one that is derived from its content.
	ID string `json:"id"`
	// Target is notes or user.
	Target  string `json:"target"`
	Content string `json:"content"`
	// Session and Time say which session wrote the entry and when, if a session did.
	Session string    `json:"session,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}
