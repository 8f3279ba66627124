package ledger

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
)

const (
	// writeInterval is the least time between two writes of one record.
	writeInterval = 10 * time.Second
	// goneRetention is how long a session that is gone is remembered, for its runner's last report and for its grants.
	goneRetention = time.Minute
	// sourceRetention is how long a source outlasts its entry. A new leader's cache may still show that entry.
	sourceRetention = 5 * time.Minute
)

// book is what the ledger knows of one namespace. It does no I/O.
type book struct {
	// sessions has them all, and active those that have entries or were deleted.
	sessions, active map[types.UID]*session
	// sources has those of the records that were read, by record.
	sources map[recordKey]map[sourceID]*source
	// attempted is when each record was last written, failed to be or had no room, within writeInterval.
	attempted map[recordKey]time.Time
	// periods is by the name of a budget.
	periods map[string]*period
}

// session is a stored status or, once that is deleted, its continuation.
type session struct {
	name     string
	sequence int64
	usage    conversation.Amount
	entries  []v1alpha1.RecentUsage
	// hasPod is false too for a session that is stalled.
	hasPod bool
	// deleted is true from the request to delete it, and goneAt is zero until the API server has removed it.
	// A finalizer can keep it for days. Its entries can be observed again in that time, so their sources must stay.
	deleted bool
	goneAt  time.Time
}

type source struct {
	included v1alpha1.Usage
	// unusedSince is zero while a session has the entry.
	unusedSince time.Time
}

// period is each record's spend since a time.
type period struct {
	since time.Time
	spent map[recordKey]conversation.Amount
}

func newBook() *book {
	return &book{
		sessions: map[types.UID]*session{}, active: map[types.UID]*session{}, sources: map[recordKey]map[sourceID]*source{},
		attempted: map[recordKey]time.Time{}, periods: map[string]*period{},
	}
}

func (b *book) put(uid types.UID, s *session) {
	b.sessions[uid] = s
	delete(b.active, uid)
	if len(s.entries) > 0 || s.deleted {
		b.active[uid] = s
	}
}

// included returns how much of an entry its record is known to have.
func (b *book) included(uid types.UID, entry *v1alpha1.RecentUsage) v1alpha1.Usage {
	if known := b.sources[keyOfEntry(entry)][sourceID{uid, entry.ID}]; known != nil {
		return known.included
	}
	return v1alpha1.Usage{}
}

func (b *book) lacks(uid types.UID, entry *v1alpha1.RecentUsage) bool {
	return ahead(entry.Usage, b.included(uid, entry))
}

// learn takes in a stored record. Its sources and its spend change together, so that their sum with the sessions' entries is right.
func (b *book) learn(record *v1alpha1.AgentUsage) {
	key, sources := keyOfRecord(record), map[sourceID]*source{}
	for i := range record.Sources {
		id := idOf(&record.Sources[i])
		sources[id] = &source{included: record.Sources[i].Usage}
		if known := b.sources[key][id]; known != nil {
			sources[id].unusedSince = known.unusedSince
		}
	}
	delete(b.sources, key)
	if len(sources) > 0 {
		b.sources[key] = sources
	}
	for _, p := range b.periods {
		p.spent[key] = spentSince(record, p.since)
	}
}

// plan returns the updates that are due, and whether any work will be left for later. It forgets what is no longer needed.
func (b *book) plan(now time.Time) (due map[recordKey]*update, more bool) {
	due = map[recordKey]*update{}
	updateOf := func(key recordKey) *update {
		if due[key] == nil {
			due[key] = &update{entries: map[sourceID]v1alpha1.RecentUsage{}, expired: map[sourceID]bool{}, unused: map[sourceID]bool{}}
		}
		return due[key]
	}
	for uid, s := range b.active {
		recorded := true
		for _, entry := range s.entries {
			if b.lacks(uid, &entry) {
				updateOf(keyOfEntry(&entry)).entries[sourceID{uid, entry.ID}], recorded = entry, false
			}
		}
		gone := !s.goneAt.IsZero()
		more = more || gone || !recorded
		if gone && recorded && now.Sub(s.goneAt) >= goneRetention {
			delete(b.active, uid)
			delete(b.sessions, uid)
		}
	}
	for key, sources := range b.sources {
		for id, known := range sources {
			if b.hasEntry(id) {
				known.unusedSince = time.Time{}
				continue
			}
			if known.unusedSince.IsZero() {
				known.unusedSince = now
			}
			updateOf(key).unused[id], more = true, true
			if now.Sub(known.unusedSince) >= sourceRetention {
				updateOf(key).expired[id] = true
			}
		}
	}
	for key, at := range b.attempted {
		if now.Sub(at) >= writeInterval {
			delete(b.attempted, key)
		}
	}
	for key, u := range due {
		if _, recent := b.attempted[key]; recent || len(u.entries)+len(u.expired) == 0 {
			delete(due, key)
		}
	}
	return due, more
}

func (b *book) hasEntry(id sourceID) bool {
	s := b.active[id.session]
	return s != nil && slices.ContainsFunc(s.entries, func(entry v1alpha1.RecentUsage) bool { return entry.ID == id.entry })
}
