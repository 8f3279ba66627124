package main

import (
	"context"
	"net/http"

	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/runner"
	"parley.dev/parley/internal/runner/snapshot"
)

// job is what the runner does until the context ends.
type job func(context.Context) error

func volumeOf(r *runner.Runner) snapshot.Volume {
	return snapshot.Volume{
		StateDir: r.StateDir, AttachmentsDir: r.Attachments.Dir, ReserveBytes: r.ReserveBytes, Sandbox: r.Sandbox, Files: r.Files, Rest: r.Rest,
	}
}

// packing waits for no request at its end, because a turn may be waiting for the volume.
func packing(r *runner.Runner) (http.Handler, job) {
	return (&snapshot.Packer{Volume: volumeOf(r)}).Handler(), func(ctx context.Context) error {
		<-ctx.Done()
		filetree.HoldModes()
		return nil
	}
}

func restoring(r *runner.Runner, reads http.Handler) (http.Handler, job) {
	restorer := &snapshot.Restorer{Volume: volumeOf(r)}
	return restorer.Handler(reads), func(ctx context.Context) error {
		if !restorer.AwaitLink(ctx, r.Desired) {
			return nil
		}
		return r.Run(ctx)
	}
}
