package runner

import (
	"context"
	"crypto/sha256"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/toolkit"
	"parley.dev/parley/internal/structured"
)

// check is a task that validates an input which may take seconds, as compiling a schema does.
// Its result holds for as long as the input stays the same.
type check struct {
	*task
	// digest is that of the input. It is zero once the task has been stopped.
	digest    [sha256.Size]byte
	startedAt time.Time
	// progress is what status says if the check takes long.
	progress *link.Problem
}

// runCheck returns the result of validate for the input with a digest, if that is known, and otherwise sees that it will
// be. A check has one task at a time.
func (r *Runner) runCheck(c *check, digest [sha256.Size]byte, validate func(context.Context) error) (done bool, err error) {
	switch {
	case c.task != nil && c.digest == digest:
		// The end of the runner interrupts a check, which says nothing about its input.
		if c.ended() && !r.tasks.shuttingDown() {
			return true, c.err
		}
	case c.task == nil || c.ended():
		c.task, c.digest, c.startedAt = r.tasks.start(validate), digest, time.Now()
	default:
		c.stop()
		clear(c.digest[:])
	}
	r.awaited = c
	return false, nil
}

// checkOutputSchema returns why a turn that has not started cannot, or nil.
func (r *Runner) checkOutputSchema(turn *journal.Turn) (done bool, fault *conversation.StopError) {
	schema := turn.OutputSchema
	if schema == nil || turn.Started() {
		return true, nil
	}
	done, err := r.runCheck(&r.outputSchemaCheck, sha256.Sum256(schema), func(context.Context) error {
		_, err := structured.Compile(schema)
		return err
	})
	if err != nil {
		fault = conversation.Stop(conversation.Rejected, "outputSchema cannot be used: %v. Send the turn again under a new name.", err)
	}
	return done, fault
}

// checkPluginSchemas does what toolkit.Check leaves out.
func (r *Runner) checkPluginSchemas(want *link.Binding) (done bool, err error) {
	files, err := toolkit.ReadPlugins(&want.Toolkit, r.mounts())
	if err != nil || len(files) == 0 {
		return true, err
	}
	r.pluginCheck.progress = link.Problemf(link.Preparing, "The runner is checking the plugins of agent %q.", want.Identity.Agent)
	return r.runCheck(&r.pluginCheck, files.Digest(), func(ctx context.Context) error {
		_, err := files.Parse(ctx)
		return err
	})
}
