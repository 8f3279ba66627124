package runner

import (
	"context"

	"parley.dev/parley/internal/runner/harness"
)

// recoverPublications learns what became of interrupted writes to the forge, before the model is called.
func recoverPublications(ctx context.Context, b *binding, work harness.Turn) error {
	ctx, stop := work.UntilPaused(ctx, 0)
	defer stop()
	return b.publisher.Recover(ctx, work.Name)
}
