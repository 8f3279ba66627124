package bench

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func together(n, atOnce int, do func(int)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for i := range n {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			do(i)
		})
	}
	group.Wait()
}

// liveSessions returns sessions that have had a turn, and will not sleep.
func liveSessions(c *scenario.Case, n int) []*watched {
	sessions := make([]*watched, n)
	together(n, 8, func(i int) {
		sessions[i] = expect(c, fmt.Sprint("live-", i)).create("a")
		sessions[i].patch(`"idleTimeout":"24h"`)
	})
	return sessions
}

// flatOut has each of n workers repeat a job for a while, and returns how many were done in a second.
func flatOut(n int, length time.Duration, job func(int) time.Duration) (rate float64, took samples) {
	var mu sync.Mutex
	began := time.Now()
	together(n, n, func(i int) {
		for time.Since(began) < length {
			sample := job(i)
			mu.Lock()
			took = append(took, sample)
			mu.Unlock()
		}
	})
	return float64(len(took)) / time.Since(began).Seconds(), took
}

func managerFile(t testing.TB, name string) string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", cluster.Manager.PID(), name))
	require.NoError(t, err)
	return string(data)
}

func managerCPU(t testing.TB) time.Duration {
	fields := strings.Fields(managerFile(t, "stat"))
	return time.Duration(number(t, fields[13])+number(t, fields[14])) * 10 * time.Millisecond
}

func managerMiB(t testing.TB, field string) float64 {
	return number(t, regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(managerFile(t, "status"))[1]) / 1024
}

// growth adds a row for how a cost grew with ten times the sessions.
func growth(what string, costs []float64, limit float64) {
	if len(costs) == 2 {
		note(what+", full size against a tenth", fmt.Sprintf("%.2g ×", costs[1]/costs[0]),
			"", fmt.Sprintf("%g ×\t%s", limit, met(costs[1] <= limit*costs[0])))
	}
}

// overload gives every session many turns at once, and requires that each of them completes.
func overload(sessions []*watched, each int) time.Duration {
	return timed(func() {
		together(len(sessions), len(sessions), func(i int) {
			s := sessions[i]
			s.completed(s.send(each, "Hello.", ""))
			status := s.Get().Status
			require.EqualValues(s.T, s.turns+1, status.TurnCount)
			for n := s.turns - each + 1; n <= s.turns; n++ {
				require.Equal(s.T, v1alpha1.TurnCompleted, status.Turn(fmt.Sprint("t", n)).Phase)
			}
		})
	})
}

// Each session is sent its next turn as soon as the last has completed.
func BenchmarkLocalThroughput(b *testing.B) {
	var cpus []float64
	defer func() { growth("The manager's CPU for a turn", cpus, 1.5) }()
	for _, n := range []int{20, 200} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			c := start(b, local)
			c.Agent("a", scenario.NoWorkspace)
			sessions, writers := liveSessions(c, n), make([]func() time.Duration, n)
			together(n, 8, func(i int) {
				writers[i] = writer(c, fmt.Sprint("floor-", i))
				sessions[i].completed(sessions[i].send(10, "Hello.", ""))
			})
			atFirst := serverCPU(c)
			bare, patches := flatOut(n, 10*time.Second, func(i int) time.Duration { return writers[i]() })
			before, between, cpu := writesOf(c), serverCPU(c), managerCPU(b)
			rate, took := flatOut(n, 20*time.Second, func(i int) time.Duration {
				return timed(func() { sessions[i].completed(sessions[i].send(1, "Hello.", "")) })
			})
			cpu = managerCPU(b) - cpu
			forPatch, forTurn := (between-atFirst)/time.Duration(len(patches)), (serverCPU(c)-between)/time.Duration(len(took))
			cpus = append(cpus, cpu.Seconds()/float64(len(took)))
			what := fmt.Sprintf("%d live sessions: ", n)
			note(what+"turns a second", fmt.Sprintf("%.0f", rate), fmt.Sprintf("%.0f patches, 1/%.1f", bare, bare/rate), "")
			note(what+"a turn's median and p99 meanwhile", short(took.median())+", "+short(took.quantile(0.99)), "", "")
			note(what+"the manager's CPU for a turn", short(cpu/time.Duration(len(took))), "", "")
			note(what+"the API server's CPU for a turn", short(forTurn),
				fmt.Sprintf("%.2f ms for a patch, %.0f ×", forPatch.Seconds()*1000, forTurn.Seconds()/forPatch.Seconds()), "")
			note(fmt.Sprintf("%swrites for those %d turns", what, len(took)), writesOf(c).since(before).String(), "", "")
			together(n, 8, func(i int) { sessions[i].patch(`"turns":null`) })
			between, cpu = serverCPU(c), managerCPU(b)
			postedRate, posts := flatOut(n, 20*time.Second, func(i int) time.Duration { return sessions[i].postedTurn() })
			note(what+"posted turns a second", fmt.Sprintf("%.0f", postedRate), fmt.Sprintf("%.0f in the spec, %.2f ×", rate, postedRate/rate),
				"2 ×\t"+met(postedRate >= 2*rate))
			note(what+"the manager's and the API server's CPU for a posted turn",
				short((managerCPU(b)-cpu)/time.Duration(len(posts)))+", "+short((serverCPU(c)-between)/time.Duration(len(posts))), "", "")
			note(what+"64 turns sent to each at once, until all have completed", short(overload(sessions, 64)), "", "")
			together(n, 8, func(i int) { sessions[i].remove() })
			require.NoError(b, c.Model.Forget(b.Context()))
		})
	}
}

// listAll reads every session and claim, as any controller must before it can begin.
func listAll(c *scenario.Case) {
	kinds := []client.ObjectList{&v1alpha1.AgentSessionList{}, &corev1.PersistentVolumeClaimList{}}
	together(len(kinds), len(kinds), func(i int) {
		for next, more := "", true; more; more = next != "" {
			page := kinds[i].DeepCopyObject().(client.ObjectList)
			require.NoError(c.T, c.Client.List(c.T.Context(), page, client.Limit(500), client.Continue(next)))
			next = page.GetContinue()
		}
	})
}

func BenchmarkLocalManySessions(b *testing.B) {
	var memories, cpus []float64
	defer func() {
		growth("The manager's peak memory", memories, 10)
		growth("The manager's CPU for a restart", cpus, 10)
	}()
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			c := startAndDiscard(b)
			c.Agent("a", scenario.NoWorkspace)
			original := expect(c, "original").create("a")
			original.completed(original.send(10, "Hello.", ""))
			original.patch(`"idleTimeout":"1s","turns":[]`)
			original.AwaitSleep()
			sessions := liveSessions(c, n/20)
			original.AwaitLedger()
			cluster.Manager.Restart("-namespaces=default")
			original.Multiply(n - 1)

			memory, cpu := restartAmong(c, fmt.Sprintf("%d sleeping and %d live: ", n, n/20), sessions,
				func() { cluster.Manager.Restart() }, restartTargets{memoryMiB: 300, serving: 10 * time.Second})
			memories, cpus = append(memories, memory), append(cpus, cpu.Seconds())
		})
	}
}

// restartTargets has no target for the time to serve if that is zero, and that time then gets no floor.
type restartTargets struct {
	memoryMiB float64
	serving   time.Duration
}

// restartAmong measures a manager from its start to rest, and returns its peak memory and its CPU time.
func restartAmong(c *scenario.Case, what string, live []*watched, restart func(), want restartTargets) (memory float64, cpu time.Duration) {
	// The sessions are sent their turns as the manager starts, so each waits for its link.
	served := make(samples, 10)
	stopped, listing := quiet(c), ""
	if want.serving > 0 {
		listing = "listing them " + short(timed(func() { listAll(c) }))
	}
	began := time.Now()
	restart()
	together(10, 10, func(i int) {
		s := live[i*len(live)/10]
		s.completed(s.send(1, "Hello.", ""))
		served[i] = time.Since(began)
	})
	// The ledger records those turns within 10 s.
	recorded := time.After(12 * time.Second)
	for cpu = -time.Hour; managerCPU(c.T)-cpu > 50*time.Millisecond; <-time.After(3 * time.Second) {
		cpu = managerCPU(c.T)
		require.Less(c.T, time.Since(began), 10*time.Minute, "the manager never comes to rest")
	}
	<-recorded
	before, forRestart := writesOf(c), writesOf(c).since(stopped)
	<-time.After(30 * time.Second)
	atRest, slowest, verdict := writesOf(c).since(before), served.quantile(1), ""
	memory = managerMiB(c.T, "VmHWM")
	if want.serving > 0 {
		verdict = fmt.Sprintf("%g s\t%s", want.serving.Seconds(), met(slowest <= want.serving))
	}

	note(what+"the manager's peak and resting memory", fmt.Sprintf("%.0f MiB, %.0f MiB", memory, managerMiB(c.T, "VmRSS")),
		"", fmt.Sprintf("%g MiB\t%s", want.memoryMiB, met(memory <= want.memoryMiB)))
	note(what+"writes in 30 s at rest", atRest.String(), "", "none\t"+met(len(atRest) == 0))
	note(what+"writes for a restart and ten turns", forRestart.String(), "", "")
	note(what+"restart to the last of ten turns", short(slowest), listing, verdict)
	note(what+"the manager's CPU for a restart", short(cpu), "", "")
	return memory, cpu
}
