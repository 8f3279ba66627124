package runner

import (
	"context"
	"fmt"
	"sync"
	"time"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/git"
	"parley.dev/parley/internal/runner/journal"
)

// checkoutProgressEvery is how often a checkout's progress may cost a write of status.
const checkoutProgressEvery = 2 * time.Second

func (r *Runner) needsCheckout(want *link.Binding) (needed bool) {
	r.journal.View(func(state *journal.State) { needed = want.Git != nil && state.Checkout == nil })
	return needed
}

// checkOut has a proxy of its own, so that the credentials serve nobody between attempts.
func (r *Runner) checkOut(ctx context.Context, p *preparation, want *link.Binding) error {
	config := *want.Git
	config.Push = false
	proxy, err := git.StartProxy(config, r.Keys)
	if err != nil {
		return err
	}
	defer proxy.Close()

	var reporting sync.WaitGroup
	defer reporting.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reporting.Go(func() { r.reportCheckout(ctx, p, want.Git.URL, proxy) })

	commit, err := proxy.Checkout(ctx, r.Sandbox, want.Identity.Agent, p.revision)
	if err != nil {
		return err
	}
	return r.journal.Append(journal.For("", &journal.CheckedOut{Repository: want.Git.URL, Revision: p.revision, Commit: commit})...)
}

func (r *Runner) reportCheckout(ctx context.Context, p *preparation, url string, proxy *git.Proxy) {
	ticker := time.NewTicker(checkoutProgressEvery)
	defer ticker.Stop()
	defer p.progress.Set(nil)
	for {
		received := proxy.Received()
		p.progress.Set(link.Problemf(link.Cloning, "Checking out %s: %s received.", url, sizeOf(received)))
		if received > lifeSign {
			// The repository answers now, so why an earlier attempt failed is no longer the news.
			p.problem.Set(nil)
		}
		r.tasks.wake()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// lifeSign is more than the list of a repository's refs usually takes.
const lifeSign = 1 << 20

func sizeOf(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprint(bytes>>10, " KiB")
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
