package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// arrival is when a follower had an event.
type arrival struct {
	*live.Event
	at time.Time
}

func (s *watched) follow() <-chan arrival {
	events, after := make(chan arrival, 1<<20), s.Get().Status.JournalSequence
	go func() {
		defer close(events)
		for event, err := range s.Handle().Log(s.T.Context(), parley.LogOptions{After: after, Follow: true}) {
			if err == nil {
				events <- arrival{event, time.Now()}
			}
		}
	}()
	return events
}

func first(t testing.TB, events <-chan arrival, turn string, kind live.EventType) time.Time {
	for event := range events {
		if event.Turn == turn && event.Type == kind {
			return event.at
		}
	}
	require.FailNow(t, "the log ended")
	return time.Time{}
}

func BenchmarkPodsTurns(b *testing.B) {
	c := start(b, demo)
	two := func(a *v1alpha1.AgentSpec) { a.Providers = append(a.Providers, c.Provider("spare")) }
	c.Agent("a", two)
	c.Agent("b", two)
	write := writer(c, "floor")
	var writes, patches, tokens, completions, postedTokens, postedCompletions, agents, models samples
	// Each session has had ten turns, so its status has its full size. The floor and the turns each come back to back.
	for i := range 5 {
		s := expect(c, fmt.Sprint("s", i)).create("a")
		events := s.follow()
		s.completed(s.send(10, "Hello.", ""))
		<-time.After(2 * time.Second)
		for range 100 {
			writes = append(writes, write())
		}
		for range 40 {
			began := time.Now()
			turn := s.send(1, "Hello.", "")
			patches = append(patches, time.Since(began))
			s.completed(turn)
			completions = append(completions, time.Since(began))
			tokens = append(tokens, first(b, events, turn, live.TextDelta).Sub(began))
		}
		s.patch(`"turns":null`)
		for range 40 {
			began := time.Now()
			turn, accepted := s.post("Hello.")
			s.completed(turn)
			postedCompletions = append(postedCompletions, time.Since(began))
			postedTokens = append(postedTokens, first(b, events, turn, live.TextDelta).Sub(began))
			accepted()
		}
	}
	s := expect(c, "switching").create("a")
	for i := range 50 {
		agent := []string{"b", "a"}[i%2]
		agents = append(agents, s.turn(fmt.Sprintf(`,"agentRef":{"name":%q},"providers":null`, agent)))
		require.Equal(b, [2]string{agent, agent}, [2]string{s.last.Agent, s.last.Provider})
		models = append(models, s.turn(`,"providers":["spare"]`))
		require.Equal(b, "spare", s.last.Provider)
	}

	f := floor{name: "write", of: writes}
	report("The patch that sends a turn, by itself", patches, f, 0)
	report("A turn in the spec, to the first token at a follower", tokens, floor{name: "its patch", of: patches}, 1.7)
	report("A turn in the spec, to Completed in status", completions, floor{name: "its patch", of: patches}, 3)
	report("A posted turn, to the first token at a follower", postedTokens, f, 4)
	report("A posted turn, to Completed in status", postedCompletions, f, 12)
	report("Switch of agent, to the next answer", agents, f, 25)
	report("Switch of model, to the next answer", models, f, 25)
	report("A 401, to the fallback's request", s.fallbacks(http.StatusUnauthorized), f, 3)
	report("A 429, to the fallback's request", s.fallbacks(http.StatusTooManyRequests), f, 3)
}

// fallbacks has provider a refuse some turns, and returns the times from its request to that of the spare.
func (s *watched) fallbacks(status int) (took samples) {
	const turns = 50
	require.NoError(s.T, s.Model.Forget(s.T.Context()))
	for i := range turns {
		s.Script("a", model.Reply{Status: status, Body: "{}"})
		s.turn(fmt.Sprintf(`,"providers":null,"breakerReset":"%d-%d"`, status, i))
	}
	refused, answered := s.Requests("a"), s.Requests("spare")
	require.Len(s.T, refused, turns)
	require.Len(s.T, answered, turns)
	for i := range turns {
		took = append(took, answered[i].At.Sub(refused[i].At))
		require.Positive(s.T, took[i])
	}
	return took
}

func BenchmarkPodsLongSession(b *testing.B) {
	c := start(b, demo)
	for _, window := range []int32{8000, 0} {
		name := fmt.Sprint("window-", window)
		c.Agent(name, func(a *v1alpha1.AgentSpec) { a.Providers[0].ContextWindow = window })
		old := expect(c, name).create(name)
		for old.turns < 1980 {
			old.completed(old.send(60, "Hello.", ""))
			require.NoError(b, c.Model.Forget(b.Context()))
		}
		var early, late, wakesOfNew, wakesOfOld samples
		young := expect(c, name+"-new").create(name)
		young.completed(young.send(10, "Hello.", ""))
		for range 20 {
			early, late = append(early, young.turn("")), append(late, old.turn(""))
		}
		for i := range 8 {
			wakesOfNew, wakesOfOld = append(wakesOfNew, young.wake(i, 8)), append(wakesOfOld, old.wake(i, 8))
		}
		how := "no contextWindow"
		if window > 0 {
			how = fmt.Sprint("contextWindow ", window)
		}
		report("The 2,000th turn, "+how, late, floor{name: "the 20th", of: early}, 1.5)
		report("Waking that session", wakesOfOld, floor{"a new one", wakesOfNew, true}, 1.5)
		old.remove()
		young.remove()
	}
}

func inside(s *scenario.Session, container, command string) string {
	return s.MustKubectl("", "exec", s.RunningPod().Name, "-c", container, "--", "sh", "-c", command)
}

func number(t testing.TB, text string) float64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	require.NoError(t, err)
	return value
}

func BenchmarkPodsStream(b *testing.B) {
	const deltas = 100000
	c := start(b, demo)
	c.Agent("a")
	long := model.Reply{Text: "word ", Times: deltas}
	straight := fmt.Sprintf(`curl -sf -o /dev/null -w '%%{time_total}' %s/v1/chat/completions -d '{"model":%q,"stream":true,`+
		`"messages":[{"role":"user","content":"Go."}]}'`,
		model.ClusterURL, c.Provider("a").Model)
	var read, followed samples
	for i := range 5 {
		s := expect(c, fmt.Sprint("s", i)).create("a")
		events := s.follow()
		s.turn("")
		c.Script("a", long, long)
		read = append(read, time.Duration(number(b, inside(s.Session, v1alpha1.ContainerSandbox, straight))*float64(time.Second)))
		began, turn, received := time.Now(), s.send(1, "Go.", ""), 0
		for event := range events {
			if event.Turn == turn && event.Type == live.TextDelta {
				received += len(event.Text)
			} else if event.Turn == turn && event.Type == live.TurnFinished {
				followed = append(followed, event.at.Sub(began))
				break
			}
		}
		require.Equal(b, deltas*len(long.Text), received)
		s.remove()
	}
	report("100,000 deltas, journalled and followed", followed, floor{name: "curl", of: read}, 3)
}

func BenchmarkPodsIdle(b *testing.B) {
	// This is long enough to hold the collection that Go forces every two minutes.
	const rest = 150 * time.Second
	c := start(b, demo)
	c.Agent("a")
	s := expect(c, "s").create("a")
	for range 10 {
		s.completed(s.send(1, "run: echo hello >>file", ""))
	}
	both := func(command string) (sum float64) {
		for _, container := range []string{v1alpha1.ContainerRunner, v1alpha1.ContainerSandbox} {
			sum += number(b, inside(s.Session, container, command))
		}
		return sum
	}
	const nanoseconds = `cat /proc/1/task/*/schedstat | awk '{n += $1} END {printf "%.0f", n}'`
	// The ledger records the turns after about 10 s.
	<-time.After(10 * time.Second)
	before, cpu := quiet(c), both(nanoseconds)
	require.Positive(b, cpu, "the kernel does not count CPU time")
	<-time.After(rest)
	writes, spent := writesOf(c).since(before), time.Duration(both(nanoseconds)-cpu)
	memory := both(`awk '/RssAnon/ {print $2}' /proc/1/status`) / 1024

	b.Logf("the runner's part of the memory: %s", inside(s.Session, v1alpha1.ContainerRunner, "grep RssAnon /proc/1/status"))
	note("An idle pod: anonymous memory of both containers", fmt.Sprintf("%.1f MiB", memory), "", "12 MiB\t"+met(memory <= 12))
	note("An idle pod: CPU in 150 s", short(spent), "", "none\t"+met(spent < rest/10000))
	note("An idle pod: API writes in 150 s", writes.String(), "", "none\t"+met(len(writes) == 0))
}
