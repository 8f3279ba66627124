package envtest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/wait"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
)

// poster is the owner of a private session. Its requests run in the background, so that the kills meet them in flight.
type poster struct {
	s      *chaosSession
	handle *parley.Session
	// previous is closed when the latest request has been answered.
	previous chan struct{}
	running  sync.WaitGroup
}

func newPoster(s *chaosSession) *poster {
	p := &poster{s: s, handle: s.Parley(s.owner).Session(s.Name), previous: make(chan struct{})}
	close(p.previous)
	s.T.Cleanup(p.running.Wait)
	return p
}

// do makes a request after the earlier ones. It repeats it while the session is stalled, as crashes can leave it.
func (p *poster) do(what string, request func(context.Context) error) {
	ctx, before, done := p.s.Context(), p.previous, make(chan struct{})
	p.previous = done
	p.running.Go(func() {
		defer close(done)
		<-before
		for stalled := true; stalled; {
			err := request(ctx)
			if _, stalled = errors.AsType[*parley.StalledError](err); !stalled {
				assert.NoError(p.s.T, err, "%s: %s", p.s.Name, what)
			}
		}
	})
}

func (p *poster) send(turn v1alpha1.Turn) {
	p.do("posting "+turn.Name, func(ctx context.Context) error {
		_, err := p.handle.Send(ctx, turn)
		if err == nil {
			p.s.accepted.Store(turn.Name, true)
		}
		return err
	})
}

// cancel goes through the spec, in which a private session takes the name of a turn and no text.
func (p *poster) cancel(name string) { p.do("cancelling "+name, p.handle.Turn(name).Cancel) }

// decide gives a reason, without which the decision would go in the spec. The call is gone if its turn has crashed out.
func (p *poster) decide(id string) {
	var answer func(ctx context.Context, id, reason string) error
	p.do("deciding "+id, func(ctx context.Context) error {
		if answer == nil {
			calls, err := p.pendingCalls(ctx)
			at := slices.IndexFunc(calls, func(call live.PendingCall) bool { return call.ID == id })
			if at < 0 {
				return err
			}
			answer = p.handle.Deny
			if p.s.allows(calls[at].Input) {
				answer = p.handle.Approve
			}
		}
		if err := answer(ctx, id, "Because."); !errors.Is(err, parley.ErrNotFound) {
			return err
		}
		return nil
	})
}

// pendingCalls repeats the read, which unlike a post fails when it meets a kill.
func (p *poster) pendingCalls(ctx context.Context) (calls []live.PendingCall, err error) {
	_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		calls, err = p.handle.PendingCalls(ctx)
		return err == nil, nil
	}) // the last read's error says more
	return calls, err
}

// auditPosts checks that the journal has each post once, as its owner's, and that each turn began at most once.
func (s *chaosSession) auditPosts() (posted int) {
	if s.poster == nil {
		return 0
	}
	s.poster.running.Wait()
	accepted, begun, decided := map[string]int{}, map[string]int{}, map[string]int{}
	for _, event := range s.Events(parley.LogOptions{}) {
		switch event.Type {
		case live.TurnAccepted:
			accepted[event.Turn]++
			assert.Equal(s.T, s.owner, event.By, "%s: the author of %s", s.Name, event.Turn)
		case live.TurnStarted, live.TurnJoined:
			begun[event.Turn]++
		case live.ApprovalDecided:
			decided[event.Approval.ID]++
			assert.Equal(s.T, 1, decided[event.Approval.ID], "%s took a decision twice", s.Name)
			assert.Equal(s.T, []string{s.owner, "Because."}, []string{event.Approval.By, event.Approval.Reason}, s.Name)
		default:
		}
	}
	assert.Equal(s.T, s.gated, len(decided) > 0, s.Name)
	for name, turn := range s.finished {
		assert.Equal(s.T, 1, accepted[name], "%s: the times that %s was accepted", s.Name, name)
		if begun[name] > 0 || turn.Phase != v1alpha1.TurnCancelled {
			assert.Equal(s.T, 1, begun[name], "%s: the times that %s began", s.Name, name)
		}
	}
	return s.sent
}
