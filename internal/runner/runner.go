// Package runner is a session's state machine. It takes turns from the desired state into the
// journal, takes new bindings between turns, runs one turn at a time, and reports what it sees.
//
// One goroutine makes every decision, each from the journal and the latest desired state alone. It waits
// for nothing but the journal: all other work is a task.
package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/activity"
	"parley.dev/parley/internal/runner/allowance"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/logging"
	"parley.dev/parley/internal/runner/netproxy"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const (
	// retryEvery is how often a problem is looked at again. Nothing ticks while there is none.
	retryEvery = 200 * time.Millisecond
	// progressDelay gathers what a running turn records into one report.
	progressDelay = 100 * time.Millisecond
	// quickTurn is how long the news that a turn has started waits for its end, which would save a status write.
	quickTurn = 25 * time.Millisecond
	// quickBinding is how long a report waits for a binding that is being prepared, for the same reason.
	quickBinding = 500 * time.Millisecond
	// lockPatience is how long an earlier pod may hold the journal before that is reported.
	lockPatience = 10 * time.Second
)

// Runner runs one session.
type Runner struct {
	// StateDir holds the journal, and ReserveBytes of its volume are kept for it.
	StateDir     string
	ReserveBytes int64
	// Attachments is never nil.
	Attachments *attachment.Store
	Keys        fs.FS
	// Skills has the folder of each ConfigMap that is mounted as a skill.
	Skills map[string]fs.FS
	// Drivers has one for each type of CLI harness.
	Drivers map[string]driver.Driver
	// Sandbox, Files and Proxy are nil in a pod that has no sandbox.
	Files    *sandboxclient.Files
	Sandbox  *sandboxclient.Client
	Proxy    *netproxy.Proxy
	Rest     *idle.Rest
	Desired  *latest.Value[*link.Desired]
	Observed *latest.Value[*link.Observed]

	// heldAt is zero unless a report is being held back.
	startedAt, heldAt time.Time
	journal           *journal.Journal
	activity          activity.Feed
	allowance         *allowance.Allowance
	// unreadable is a problem with the journal that only a new pod looks at again.
	unreadable *link.Problem
	// readable holds the journal while it is known to be the session's.
	readable atomic.Pointer[journal.Journal]
	binding  *binding

	tasks       tasks
	posts       posts
	active      *activeTurn
	preparation *preparation
	flush       *flush
	// awaited is the check that the last step could not go on without, or nil.
	awaited                        *check
	outputSchemaCheck, pluginCheck check
	// nudges wakes the task of each agent's webhook.
	nudges map[string]chan struct{}
	// recalled holds the turns of the inbox that the journal's state no longer does.
	recalled map[string]*journal.Turn
	// sandboxSeen is true once the sandbox has been connected.
	sandboxSeen atomic.Bool
	// uploadsCollected is true once this process has looked at what earlier ones left.
	uploadsCollected bool
}

// Run works until the context ends. It then pauses the running turn, and closes the journal.
func (r *Runner) Run(ctx context.Context) error {
	r.startedAt, r.nudges = time.Now(), map[string]chan struct{}{}
	r.tasks = tasks{ctx: ctx, news: make(chan struct{}, 1)}
	r.allowance = r.newAllowance()
	if r.Proxy != nil {
		r.tasks.start(r.recordHosts)
	}
	_ = r.open() // ahead of the manager's call; step tries again, and reports
	for ctx.Err() == nil {
		done := r.Rest.Work()
		desired, asked := r.Desired.Get()
		var sandboxChanged <-chan struct{}
		if r.Sandbox != nil {
			var connected bool
			connected, sandboxChanged = r.Sandbox.Connected()
			if connected {
				r.sandboxSeen.Store(true)
			}
		}
		var retry, due, expiry <-chan time.Time
		if desired != nil {
			err := r.step(desired)
			if err != nil && r.unreadable == nil {
				retry = time.After(retryEvery)
			} else if err == nil {
				due, expiry = r.waitDue(desired), r.collectUploads(desired)
			}
			if hold := r.holdReport(); hold > 0 && err == nil {
				due = time.After(hold)
			} else {
				r.report(desired, r.problemOf(err))
			}
		}
		if r.active == nil && r.flush == nil && r.preparation == nil && r.awaited == nil {
			done()
			done = func() {}
		}
		r.wait(ctx, asked, sandboxChanged, retry, due, expiry)
		done()
	}
	return r.shutDown()
}

func (r *Runner) wait(ctx context.Context, asked, sandboxChanged <-chan struct{}, retry, due, expiry <-chan time.Time) {
	var progressed <-chan struct{}
	if r.journal != nil && retry == nil {
		progressed = r.journal.Changed()
	}
	for {
		select {
		case <-progressed:
			progressed, retry = nil, time.After(progressDelay)
			continue
		case <-ctx.Done():
		case <-asked:
		case <-sandboxChanged:
		case <-r.tasks.news:
		case <-retry:
		case <-due:
		case <-expiry:
		}
		return
	}
}

// step does all that can be done now.
func (r *Runner) step(desired *link.Desired) error {
	defer r.reviewPreparation()
	r.awaited = nil
	if err := r.open(); err != nil {
		return err
	}
	if err := r.attach(desired); err != nil {
		return err
	}
	if err := r.collect(desired); err != nil {
		return err
	}
	if err := r.cancel(desired); err != nil {
		return err
	}
	refused := r.accept(desired)
	if refused != nil && !errors.Is(refused, journal.ErrVolumeFull) {
		return refused
	}
	r.takePosts(desired)
	// A turn that there is no room for waits in the inbox. It must not hold up a pause, or the binding that a shell needs.
	return cmp.Or(refused, r.proceed(desired))
}

// proceed is the part of a step that concerns the turns which the journal has.
func (r *Runner) proceed(desired *link.Desired) error {
	// A turn that has just been accepted ends a wait for the caller.
	if err := r.cancel(desired); err != nil {
		return err
	}
	if err := r.journal.Update(func(state *journal.State) []journal.Event {
		return append(deciding(state, desired, time.Now()), storing(state, desired)...)
	}); err != nil {
		return err
	}
	r.nudgeWebhooks()
	if r.active != nil {
		r.limitActive(desired)
		if desired.Mode == link.Pause {
			r.active.pause()
		}
		return nil
	}
	if busy, err := r.flushing(desired); busy || err != nil {
		return err
	}
	return r.advance(desired)
}

func (r *Runner) open() (err error) {
	switch {
	case r.unreadable != nil:
		return r.unreadable
	case r.journal != nil:
		return nil
	}
	r.journal, err = journal.Open(r.StateDir, r.ReserveBytes, r.activity.Observe)
	switch {
	case err == nil:
		r.journal.OnCommit(logging.Event)
		r.journal.View(func(state *journal.State) { r.linkAttachments(state.Attachments()) })
		return nil
	case errors.Is(err, journal.ErrCorrupt):
		r.unreadable = link.Problemf(link.JournalCorrupt,
			"Nothing runs, because %v. Restore the volume from a backup, or create a new session.", err)
	case errors.Is(err, journal.ErrTooNew):
		r.unreadable = link.Problemf(link.JournalTooNew,
			"Nothing runs, because %v. Upgrade Parley.", err)
	default:
		return err
	}
	return r.unreadable
}

// attach makes sure that the journal is the one that the session has recorded, and whole.
func (r *Runner) attach(desired *link.Desired) (err error) {
	r.journal.View(func(state *journal.State) {
		err = link.CheckJournal(desired.JournalID, desired.JournalSeq, state.ID, state.Seq)
	})
	if err != nil {
		r.readable.Store(nil)
		return err
	}
	r.readable.Store(r.journal)
	return r.journal.Update(func(state *journal.State) (events []journal.Event) {
		if r.active == nil && r.flush == nil {
			events = state.AbandoningCalls()
		}
		return append(events, adopt(state, desired.SessionUID)...)
	})
}

func (r *Runner) problemOf(err error) *link.Problem {
	if problem, ok := errors.AsType[*link.Problem](err); ok || err == nil {
		return problem
	}
	if errors.Is(err, journal.ErrLocked) && time.Since(r.startedAt) < lockPatience {
		return nil
	}
	if errors.Is(err, journal.ErrVolumeFull) {
		return link.Problemf(link.JournalUnavailable, "The journal has no room for another turn: %v. "+
			"Delete files with kubectl parley shell, or raise spec.storage.size. The session then goes on.", err)
	}
	return link.Problemf(link.JournalUnavailable,
		"The journal cannot be used: %v. If the volume is full, raise spec.storage.size; otherwise check the volume and its node.", err)
}

func (r *Runner) shutDown() error {
	if r.journal == nil {
		return nil
	}
	r.tasks.running.Wait()
	if r.active != nil {
		desired, _ := r.Desired.Get()
		if err := r.collect(desired); err != nil {
			slog.Error("recording the turn's pause", "cause", err)
		}
	}
	r.reportLast()
	if r.preparation != nil {
		r.preparation.result.close()
	}
	r.binding.close()
	r.readable.Store(nil)
	return r.journal.Close()
}
