package session

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// lastReportPatience is how long the runner of a deleted session may take to stop, and lastReportGrace how long
	// one that is not connected may take to answer.
	lastReportPatience = 30 * time.Second
	lastReportGrace    = time.Second
	// deletionPoll is how often the ledger is asked whether it has observed a deletion.
	deletionPoll = 20 * time.Millisecond
)

// drainDeleted stops the runner of a deleted session, and counts what it reports, which no status will show.
// A program may well delete its session on the answer, which it can have before the manager does.
//
// current is the UID of the session that has the name now, if any. It returns how much longer the old link is needed.
func (r *reconciler) drainDeleted(ctx context.Context, key types.NamespacedName, current types.UID) (time.Duration, error) {
	stop, found := r.links.Stop(key, current)
	if !found {
		r.closeMeter(key, current)
		return 0, nil
	}
	waited := r.now().Sub(stop.Since)
	left := lastReportPatience - waited
	if stop.Quiet {
		left = 0
	} else if !stop.Connected {
		left = lastReportGrace - waited
	}
	if last := stop.Last; last != nil && last.Journal != nil {
		r.countDeleted(key, last.Journal)
		if !r.ledger.Append(key.Namespace, stop.Session, last.Journal) && waited < lastReportPatience {
			return deletionPoll, nil
		}
	}
	if _, err := r.budgets.Exchange(ctx, key, stop.Session, stop.Last); err != nil || left > 0 {
		return left, err
	}
	if _, err := r.budgets.Exchange(ctx, key, stop.Session, nil); err != nil {
		return 0, err
	}
	r.links.Drop(key)
	r.closeMeter(key, current)
	return 0, nil
}
