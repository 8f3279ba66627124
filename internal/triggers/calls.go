package triggers

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"parley.dev/parley/internal/triggers/plan"
)

// maxCalls is how many workers may wait for one server of one trigger, so that a server which hangs leaves the rest free.
const maxCalls = 8

// calls counts the calls that are in progress to triggers' forges and notify URLs.
type calls struct {
	mu   sync.Mutex
	open map[callee]int
}

type callee struct {
	trigger types.UID
	server  plan.Recipient
}

// begin returns the function that ends the call. If there are too many, it returns nil and when to try again.
func (c *calls) begin(run *plan.Run, server plan.Recipient) (end func(), retry time.Time) {
	key := callee{run.Spec.Trigger.UID, server}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[key] >= maxCalls {
		return nil, time.Now().Add(wait.Jitter(time.Second, 1))
	}
	if c.open == nil {
		c.open = map[callee]int{}
	}
	c.open[key]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.open[key]--
		if c.open[key] == 0 {
			delete(c.open, key)
		}
	}, retry
}
