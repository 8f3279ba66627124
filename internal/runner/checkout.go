package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"parley.dev/parley/internal/git"
	"parley.dev/parley/internal/journal"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/link"
)

const firstCheckoutRetry, lastCheckoutRetry = 2 * time.Second, time.Minute

// errCheckingOut is no problem, but has the runner look again soon.
var errCheckingOut = errors.New("the checkout is under way")

// checkout is the attempts to check out one revision for one binding. They take long, so they have a
// goroutine, which records the one that succeeds.
type checkout struct {
	of   string
	stop func()
	// failure is why the last attempt failed.
	failure latest.Value[error]
}

// checkOut returns nil once the workspace has its checkout, or needs none. It comes before a binding is
// committed, so that a switch to an agent whose repository cannot be had is no switch.
func (r *Runner) checkOut(ctx context.Context, desired *link.Desired) error {
	want := desired.Binding
	var done bool
	r.journal.View(func(state *journal.State) { done = state.Checkout != nil })
	of := fmt.Sprint(want.Identity.UID, want.Identity.Generation, desired.Revision)
	if r.checkout != nil && (done || r.checkout.of != of) {
		r.stopCheckout()
	}
	if done || want.Git == nil {
		return nil
	}
	if r.checkout == nil {
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan struct{})
		c := &checkout{of: of, stop: func() { cancel(); <-ended }}
		r.checkout = c
		go func() {
			defer close(ended)
			r.keepCheckingOut(ctx, c, want, desired.Revision)
		}()
	}
	if failure, _ := r.checkout.failure.Get(); failure != nil {
		return link.Problemf(link.CloneFailed, "Agent %q: %v", want.Identity.Agent, failure)
	}
	return errCheckingOut
}

func (r *Runner) stopCheckout() {
	if r.checkout != nil {
		r.checkout.stop()
		r.checkout = nil
	}
}

func (r *Runner) keepCheckingOut(ctx context.Context, c *checkout, want *link.Binding, revision string) {
	for wait := firstCheckoutRetry; ctx.Err() == nil; wait = min(wait*3/2, lastCheckoutRetry) {
		commit, err := r.attemptCheckout(ctx, want, revision)
		if err == nil {
			err = r.journal.Append(journal.For("", &journal.CheckedOut{Repository: want.Git.URL, Revision: revision, Commit: commit})...)
		}
		if c.failure.Set(err); err == nil {
			return
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// attemptCheckout has a proxy of its own, so that the credentials serve nobody between attempts.
func (r *Runner) attemptCheckout(ctx context.Context, want *link.Binding, revision string) (string, error) {
	config := *want.Git
	config.Push = false
	proxy, err := git.StartProxy(config, r.Keys)
	if err != nil {
		return "", err
	}
	defer proxy.Close()
	return proxy.Checkout(ctx, r.Sandbox, want.Identity.Agent, revision)
}

func repositoryOf(url string) string { return strings.TrimSuffix(strings.TrimRight(url, "/"), ".git") }
