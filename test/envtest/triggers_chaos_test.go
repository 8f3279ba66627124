package envtest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/scenario"
)

var deliveries = flag.Int("deliveries", 30, "how many events TestChaosOfTriggers delivers, besides their duplicates")

// TestChaosOfTriggers kills two replicas at random while events arrive more than once. Neither takes the lease, so both
// act at all times, as they would if a leader failed to notice that it had lost it.
func TestChaosOfTriggers(t *testing.T) {
	const rounds, subjects = 5, 5
	c := withoutTheUsualTriggers(t)
	var replicas []*localcluster.Triggers
	for range 2 {
		replica, stop := cluster.TriggersReplica(t.Context(), "-leader-elect=false", "-namespaces="+c.Namespace)
		defer stop()
		replicas = append(replicas, replica)
	}
	h := newHook(c)
	stopKilling := killAtRandom(c, replicas)
	defer stopKilling()

	random := rand.New(rand.NewPCG(*seed, 0))
	var duplicates, resent, deleted atomic.Int64
	// send resends until it gets a 2xx, as a sender does.
	send := func(id, replica int) error {
		for range 2000 {
			url := replicas[replica%2].URL + "/hooks/" + c.Namespace + "/hook"
			delivery, err := c.Deliver(url, hookToken, hookEvent(fmt.Sprint(id), fmt.Sprint(id%subjects)))
			switch {
			case err == nil && delivery.Code < http.StatusMultipleChoices:
				return nil
			case err == nil && delivery.Code != http.StatusServiceUnavailable:
				return fmt.Errorf("event %d got %+v", id, delivery)
			}
			resent.Add(1)
			replica++
			time.Sleep(50 * time.Millisecond)
		}
		return fmt.Errorf("event %d was never accepted", id)
	}
	for round := range rounds {
		from, to := round**deliveries/rounds, (round+1)**deliveries/rounds
		var ids []int
		for id := from; id < to; id++ {
			ids = append(ids, id)
			// One duplicate races with its original, and one repeats any earlier event, whose session may be gone.
			for _, again := range []int{id, random.IntN(id + 1)} {
				if random.IntN(2) == 0 {
					ids = append(ids, again)
					duplicates.Add(1)
				}
			}
		}
		inParallel(t, len(ids), func(i int) error { return send(ids[i], i) })
		h.Await("the round's runs to end", func(status *v1alpha1.AgentTriggerStatus) bool {
			return status.Active+status.Waiting == 0 && allEnded(h.Runs())
		})
		var sessions v1alpha1.AgentSessionList
		require.NoError(t, c.Client.List(t.Context(), &sessions, client.InNamespace(c.Namespace)))
		for _, at := range random.Perm(len(sessions.Items))[:len(sessions.Items)/2] {
			c.Delete(&sessions.Items[at])
			deleted.Add(1)
		}
	}
	killed := stopKilling()

	var want []string
	for id := range *deliveries {
		want = append(want, fmt.Sprint(id))
	}
	assert.ElementsMatch(t, want, h.asked(), "the model is asked once about each event")
	runs := h.Runs()
	assert.Len(t, runs, *deliveries)
	for i := range runs {
		assert.Equal(t, v1alpha1.RunSucceeded, runs[i].Status.Phase, "%+v", runs[i].Status)
	}
	t.Logf("%d events, %d duplicates, %d resends, %d kills, %d sessions deleted, %d model requests",
		*deliveries, duplicates.Load(), resent.Load(), killed, deleted.Load(), len(h.asked()))
}

func allEnded(runs []v1alpha1.AgentTriggerRun) bool {
	return !slices.ContainsFunc(runs, func(run v1alpha1.AgentTriggerRun) bool { return !run.Status.Phase.Finished() })
}

// killAtRandom goes on until stop is called, which returns the number of kills.
func killAtRandom(c *scenario.Case, replicas []*localcluster.Triggers) (stop func() int) {
	ctx, cancel := context.WithCancel(c.T.Context())
	random, killed := rand.New(rand.NewPCG(*seed, 1)), 0
	starting := func(replica *localcluster.Triggers) bool {
		delivery, _ := c.Deliver(replica.URL+"/hooks/"+c.Namespace+"/hook", "wrong", "{}")
		return delivery.Code != http.StatusUnauthorized
	}
	var killing sync.WaitGroup
	killing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Duration(random.IntN(2500)) * time.Millisecond):
			}
			// On a slow machine, killing replicas that are still starting would leave no time for any work.
			if !slices.ContainsFunc(replicas, starting) && replicas[random.IntN(len(replicas))].Kill() {
				killed++
			}
		}
	})
	return func() int {
		cancel()
		killing.Wait()
		return killed
	}
}
