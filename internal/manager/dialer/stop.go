package dialer

import (
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/internal/protocol/link"
)

// Stopping is the state of the link to the runner of a deleted session.
type Stopping struct {
	Session types.UID
	// Since is when the runner was first told to stop.
	Since time.Time
	// Last is its last report on any connection, or nil.
	Last *link.Observed
	// Quiet is true once it has answered that it runs nothing.
	Connected, Quiet bool
}

// Stop tells a runner to pause and to start nothing. It finds no link if the one of that name is for the session to keep.
func (d *Dialer) Stop(session types.NamespacedName, keep types.UID) (_ Stopping, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.links[session]
	if c == nil || c.latest.SessionUID == string(keep) {
		return Stopping{}, false
	}
	if c.stoppedAt.IsZero() {
		next := *c.latest
		next.Serial, next.Leaving = rand.Int64(), ""
		if next.Mode != link.Close {
			next.Mode = link.Pause
		}
		c.latest, c.stoppedAt = &next, time.Now()
		c.send()
		c.observe(c.state.Observed)
	}
	return Stopping{
		Session: types.UID(c.latest.SessionUID), Since: c.stoppedAt, Last: c.lastReport,
		Connected: c.state.Observed != nil, Quiet: c.state.Current && !c.state.Observed.Busy,
	}, true
}
