package runner

import (
	"cmp"
	"context"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/sandboxclient"
)

// CloseTurns ends the unfinished turns of a journal that no Runner has, by the steps that one takes for link.Close.
func CloseTurns(ctx context.Context, j *journal.Journal, box *sandboxclient.Client) error {
	r, desired := &Runner{Sandbox: box, journal: j, tasks: tasks{ctx: ctx}}, &link.Desired{Stamp: link.Stamp{Mode: link.Close}}
	err := j.Update((*journal.State).AbandoningCalls)
	for err == nil {
		err = r.cancel(desired)
		if r.active == nil {
			break
		}
		r.tasks.running.Wait()
		err = cmp.Or(err, r.collect(desired), ctx.Err())
	}
	return err
}
