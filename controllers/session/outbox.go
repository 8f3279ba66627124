package session

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/stores"
	"parley.dev/parley/internal/protocol/link"
)

// storeRetry is how often writes that the API server would not take are tried again.
const storeRetry = 3 * time.Second

// receipt says what became of a runner's outbox of memory writes.
type receipt struct {
	// status is nil for a session that has no memory.
	status *v1alpha1.MemoryStatus
	// stored is the last write that was dealt with, and refused has those up to it that found their store full.
	stored  int64
	refused []int64
	// retry is zero unless writes are left.
	retry time.Duration
}

// storeWrites applies the runner's outbox, in order. It comes before the status write, so a turn that status
// shows as finished has its writes in the store, or lastError says why not.
func (r *reconciler) storeWrites(ctx context.Context, session *v1alpha1.AgentSession, summary *link.Summary) receipt {
	before := memoryOf(&session.Status).StoredSequence
	status := &v1alpha1.MemoryStatus{OwedWebhooks: summary.Undelivered}
	// An imported journal may name anything.
	if bound := summary.Binding; bound != nil && len(validation.IsDNS1123Subdomain(bound.Memory)) == 0 {
		status.Name, status.Scope = bound.Memory, stores.ScopeOf(session, bound.Agent, bound.Memory)
	}
	if status.Name == "" && len(summary.Outbox) == 0 && len(summary.Undelivered) == 0 {
		return receipt{}
	}
	done := receipt{status: status, stored: before}
	for rest := summary.Outbox; len(rest) > 0; {
		writes := sameStore(rest)
		refused, err := r.stores.Write(ctx, stores.Batch{Session: session, Writes: writes, Done: before, Oldest: summary.Outbox[0].Seq})
		if err != nil {
			done.retry = conflictPause
			if !stores.Raced(err) {
				done.retry, status.LastError = storeRetry, publicStoreError(session, err)
			}
			// Which of the rest were refused is not known, so the runner must keep them all.
			status.PendingWrites, done.stored = int32(len(rest)), min(done.stored, rest[0].Seq-1)
			break
		}
		done.stored, done.refused = max(done.stored, writes[len(writes)-1].Seq), append(done.refused, refused...)
		rest = rest[len(writes):]
	}
	status.StoredSequence = max(before, done.stored)
	return done
}

// sameStore returns the first writes, up to one that is for another store.
func sameStore(writes []link.QueuedWrite) []link.QueuedWrite {
	if other := slices.IndexFunc(writes, func(write link.QueuedWrite) bool { return write.Store != writes[0].Store }); other >= 0 {
		return writes[:other]
	}
	return writes
}

// outboxSettled reports whether the outbox holds up no removal of the pod. Writes that cannot be stored
// are safe in the journal, and whether the session may sleep with them is for the plan to say.
func outboxSettled(seen observation) bool {
	return seen.summary == nil || len(seen.summary.Outbox) == 0 || memoryOf(&seen.session.Status).LastError != ""
}
