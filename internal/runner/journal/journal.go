// Package journal is the truth about a session: an append-only log of numbered events in SQLite, and
// the state that is derived from it.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// FileName is the journal's file in its folder.
const FileName = "journal.db"

// Journal is one session's log. It is safe for concurrent use.
type Journal struct {
	mu      sync.Mutex
	store   *store
	reserve reserve
	state   State
	deltas  backlog
	// lastTime is that of the latest event or delta.
	lastTime time.Time
	changed  chan struct{}
	// grew is closed and replaced at every commit.
	grew chan struct{}
	// onCommit is nil unless OnCommit has set it.
	onCommit Observer
}

// Open opens or creates the journal in a folder, and keeps reserveBytes of the volume for it. It
// writes nothing to a journal that gives ErrCorrupt or ErrTooNew.
func Open(dir string, reserveBytes int64, observers ...Observer) (*Journal, error) {
	j := &Journal{
		reserve: reserve{path: filepath.Join(dir, reserveName), size: reserveBytes}, changed: make(chan struct{}, 1), grew: make(chan struct{}),
	}
	j.state.observers = observers
	path := filepath.Join(dir, FileName)
	if err := inspectAfterCrash(path); err != nil {
		return nil, err
	}
	if err := j.reserve.spendOn(0, func() error { return withStore(path, asWriter, j.take) }); err != nil {
		return nil, err
	}
	j.reserve.takeBack()
	j.reserve.allot()
	return j, nil
}

// inspectAfterCrash refuses a bad journal through a connection that cannot write. A writer's would
// move SQLite's log into the database as it closed, and delete the log.
func inspectAfterCrash(path string) error {
	if sizeOf(path+"-wal") == 0 {
		return nil
	}
	if sizeOf(path) == 0 {
		return fmt.Errorf("%w: %s is missing or empty, though its log is there", ErrCorrupt, FileName)
	}
	err := withStore(path, asReader, func(s *store) (err error) {
		if !s.isNew() {
			_, err = load(s)
		}
		return cmp.Or(err, s.db.Close())
	})
	// A reader needs shared memory and room for it, which the writer can do without.
	if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrTooNew) || errors.Is(err, ErrLocked) {
		return err
	}
	return nil
}

// take reads a store before it writes to it, unless it is new.
func (j *Journal) take(s *store) (err error) {
	j.store = s
	if s.isNew() {
		if err := s.prepare(); err != nil {
			return err
		}
	}
	if j.state, err = load(s, j.state.observers...); err != nil {
		return err
	}
	return s.prepare()
}

// load folds the events. Deltas matter only to a turn that is still in progress.
func load(s *store, observers ...Observer) (state State, err error) {
	state = newState()
	state.observers = observers
	if state.ID, err = s.id(); err != nil {
		return state, err
	}
	if state.Seq, err = s.lastSeq(); err != nil {
		return state, err
	}
	const needed = notADelta + ` OR seq > (SELECT max(seq) FROM events WHERE kind = 'turn_started')`
	err = s.scan(needed, func(e *Event) error {
		if err := state.admit(*e); err != nil {
			return fmt.Errorf("%w: event %d: %w", ErrCorrupt, e.Seq, err)
		}
		state.apply(e)
		state.Tally.add(e)
		return nil
	})
	return state, err
}

// Close commits the last deltas and gives up the lock.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.commitDeltas()
	return j.store.db.Close()
}

// Append commits events, all or none, and returns once they are on disk.
func (j *Journal) Append(events ...Event) error {
	return j.Update(func(*State) []Event { return events })
}

// Update commits the events that decide returns, with no other write between the two.
func (j *Journal) Update(decide func(*State) []Event) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	events := decide(&j.state)
	if len(events) == 0 {
		return nil
	}
	if err := j.commitOnAnyVolume(events); err != nil {
		return fmt.Errorf("writing to the journal: %w", err)
	}
	j.signal()
	return nil
}

func (j *Journal) signal() {
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

func (j *Journal) announce() {
	close(j.grew)
	j.grew = make(chan struct{})
}

// commit writes the waiting deltas and the events, with a function that takes the whole batch.
func (j *Journal) commit(events []Event, write func([]Event) error) error {
	if err := j.state.admit(events...); err != nil {
		return err
	}
	for _, e := range events {
		if turn := j.state.Turn(e.Turn); turn != nil {
			turn.ThreadOf(e.Thread).stamp(e.Body)
		}
	}
	deltas := j.deltas.take()
	batch, firstNew := slices.Concat(deltas, events), len(deltas)
	if len(events) > 0 {
		j.deltas.streak = 0
	}
	if len(batch) == 0 {
		return nil
	}
	batch, tally := summarize(&j.state.Tally, batch)
	at := now()
	for i := range batch {
		batch[i].Seq = j.state.Seq + 1 + int64(i)
		if i >= firstNew {
			batch[i].Time = at
		}
	}
	if err := write(batch); err != nil {
		return err
	}
	j.lastTime = batch[len(batch)-1].Time
	j.state.Seq, j.state.Tally = j.state.Seq+int64(len(batch)), tally
	j.announce()
	for i := firstNew; i < len(batch); i++ {
		if j.onCommit != nil {
			j.onCommit(&j.state, &batch[i])
		}
		j.state.apply(&batch[i])
	}
	return nil
}

// OnCommit sets an observer of the events that are committed from now on. It is told of no delta, and of nothing that
// is read back or imported.
func (j *Journal) OnCommit(observe Observer) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.onCommit = observe
}

// View calls read with the state, which it must not change or keep.
func (j *Journal) View(read func(*State)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	read(&j.state)
}

// Changed receives after an Append or an Update. It has one reader.
func (j *Journal) Changed() <-chan struct{} { return j.changed }

// now has the precision that is stored, so that the state is the same after a restart.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
