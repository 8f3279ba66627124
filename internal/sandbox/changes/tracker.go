// Package changes finds what a turn did to the workspace, and writes the diffs. It compares the files
// with a baseline, so it sees the shell's changes as it does a file tool's, and it needs no git.
package changes

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/logsafe"
	"parley.dev/parley/internal/protocol/sandbox"
)

const (
	// Folder holds the state, among the homes. No agent's name starts with a dot.
	Folder = ".changes"

	maxFiles = 500_000
	// settleTime allows for a write that has moved a file's times and is still copying its data.
	settleTime = 100 * time.Millisecond
	// coarsestTick is that of the file system with the coarsest times.
	coarsestTick = 2 * time.Second
)

// Tracker holds the baseline of the latest turn. Its memory comes first and the volume is a copy, so a
// full volume fails no call.
type Tracker struct {
	workspace, dir string
	maxFiles       int
	// settledBefore returns a time that no later write can be stamped with.
	settledBefore func() int64

	mu       sync.Mutex
	store    store
	baseline *baseline
	// latest is the last scan's.
	latest        files
	loaded, saved bool
}

// NewTracker returns a Tracker that keeps its state in Folder, under homes.
func NewTracker(workspace, homes string) *Tracker {
	t := &Tracker{workspace: workspace, dir: filepath.Join(homes, Folder), maxFiles: maxFiles}
	t.store = store{path: filepath.Join(t.dir, "pack"), room: roomOnVolume}
	t.settledBefore = t.volumeTime
	return t
}

// Begin records the baseline of a turn, unless it has one.
func (t *Tracker) Begin(ctx context.Context, turn string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.resume(turn) {
		return nil
	}
	t.prepare()
	r := &reader{workspace: t.workspace}
	now, err := t.scan(ctx, r, nil)
	if err != nil {
		return err
	}
	// The old baseline goes first: it points into the pack, which is about to move, and the new one may
	// need its space.
	t.baseline, t.saved = nil, false
	if err := errors.Join(os.RemoveAll(t.baselinePath()), t.store.keep(ctx, now.Files, r)); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		slog.Warn("some of this turn's changes may have no diff", "cause", logsafe.Cause(err))
	}
	t.baseline = &baseline{Format: baselineFormat, Turn: turn, Tree: now, Spans: t.store.spans}
	t.save()
	return nil
}

// Changes compares the workspace with the baseline of a turn. truncated means that there may be more,
// as there may if the baseline is lost.
func (t *Tracker) Changes(ctx context.Context, turn string) (changes []sandbox.Change, truncated bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.resume(turn) {
		return nil, true, nil
	}
	r := &reader{workspace: t.workspace}
	now, err := t.scan(ctx, r, t.baseline.Tree.Files)
	if err != nil {
		return nil, false, err
	}
	pairs, partial := compare(t.baseline.Tree, now)
	changes, cut := (&reporter{store: &t.store, reader: r, work: maxWork}).report(ctx, pairs)
	return changes, partial || cut, ctx.Err()
}

// resume reports whether the baseline is this turn's.
func (t *Tracker) resume(turn string) bool {
	if !t.loaded {
		t.loaded = true
		if b, err := loadBaseline(t.baselinePath()); err == nil {
			t.baseline, t.latest, t.store.spans, t.saved = b, b.Tree.Files, b.Spans, true
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			slog.Warn("the baseline of file changes cannot be read", "cause", logsafe.Cause(err))
		}
	}
	if t.baseline == nil || t.baseline.Turn != turn {
		return false
	}
	if !t.saved {
		t.prepare()
		t.save()
	}
	return true
}

func (t *Tracker) baselinePath() string { return filepath.Join(t.dir, "baseline") }

// prepare leaves a failure to be reported by the write that needs the folder.
func (t *Tracker) prepare() { _ = os.MkdirAll(t.dir, 0o777) }

func (t *Tracker) save() {
	err := t.baseline.save(t.baselinePath())
	t.saved = err == nil
	if !t.saved {
		slog.Warn("the baseline of file changes will not outlive this pod", "cause", logsafe.Cause(err))
	}
}

func (t *Tracker) scan(ctx context.Context, r *reader, watched files) (tree, error) {
	s := scanner{reader: r, known: t.latest, watched: watched, settledBefore: t.settledBefore(), maxFiles: t.maxFiles}
	now, err := s.scan(ctx)
	if err == nil {
		t.latest = now.Files
	}
	return now, err
}

// volumeTime asks the volume, whose clock may be another machine's and may tick coarsely.
func (t *Tracker) volumeTime() int64 {
	var stat unix.Stat_t
	if unix.Utimes(t.dir, nil) != nil || unix.Stat(t.dir, &stat) != nil {
		return time.Now().Add(-coarsestTick - settleTime).UnixNano()
	}
	return stat.Ctim.Nano() - int64(settleTime)
}
