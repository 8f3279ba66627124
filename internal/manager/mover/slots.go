package mover

import (
	"container/list"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// MaxSaves bounds the manager's memory, and the pods that start when a bucket is first configured and every sleeper is due.
	MaxSaves = 4

	firstPause = time.Second
	maxPause   = time.Hour
)

// slots admits sessions to a save, in the order in which they asked.
type slots struct {
	held map[types.NamespacedName]bool
	// queue has the names of those that wait, and places finds each in it.
	queue  list.List
	places map[types.NamespacedName]*list.Element
	pauses map[types.NamespacedName]pause
}

// pause follows a save that failed.
type pause struct {
	length time.Duration
	until  time.Time
}

// TakeSlot reports whether a session may be saved now. If not, it should ask again after the wait, or with no wait when
// Changed is called for it.
func (m *Mover) TakeSlot(session types.NamespacedName) (granted bool, wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &m.slots
	if s.held == nil {
		s.held, s.places = map[types.NamespacedName]bool{}, map[types.NamespacedName]*list.Element{}
		s.pauses = map[types.NamespacedName]pause{}
	}
	switch wait = time.Until(s.pauses[session].until); {
	case s.held[session]:
	case wait > 0:
		return false, wait
	case len(s.held) < MaxSaves:
		s.unqueue(session)
		s.held[session] = true
	case s.places[session] == nil:
		s.places[session] = s.queue.PushBack(session)
	}
	return s.held[session], 0
}

// HasSlot reports whether a session has been given a slot, and has not left it.
func (m *Mover) HasSlot(session types.NamespacedName) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.slots.held[session]
}

// PauseSaves frees the slot of a session whose save has failed. It returns the pause, which doubles with each failure.
func (m *Mover) PauseSaves(session types.NamespacedName) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	length := min(max(2*m.slots.pauses[session].length, firstPause), maxPause)
	m.slots.pauses[session] = pause{length, time.Now().Add(length)}
	m.free(session)
	return length
}

// LeaveSlot is for a session that is not due to be saved, whether or not it was.
func (m *Mover) LeaveSlot(session types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.slots.pauses, session)
	m.free(session)
}

func (m *Mover) free(session types.NamespacedName) {
	s := &m.slots
	s.unqueue(session)
	delete(s.held, session)
	for len(s.held) < MaxSaves && s.queue.Len() > 0 {
		next := s.queue.Front().Value.(types.NamespacedName)
		s.unqueue(next)
		s.held[next] = true
		m.Changed(next)
	}
}

func (s *slots) unqueue(session types.NamespacedName) {
	if place := s.places[session]; place != nil {
		s.queue.Remove(place)
		delete(s.places, session)
	}
}
