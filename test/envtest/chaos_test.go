package envtest

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

var (
	kills = flag.Int("kills", 40, "how many processes and pods TestChaos kills")
	seed  = flag.Uint64("seed", 1, "the seed of TestChaos's choices")
)

// chaosSession is a session, and what its user has seen of it.
type chaosSession struct {
	*scenario.Session
	// steers sends every other turn as a steer. gated runs a CLI, whose calls wait for a decision.
	steers, gated bool
	// allowed has the decision on each command that was asked about, and decided the ids of those requests.
	allowed, decided map[string]bool

	sent     int
	accepted map[string]bool
	finished map[string]v1alpha1.TurnStatus
	// requestsAtEnd is how many requests the model had had for a turn when it was seen to have finished.
	requestsAtEnd map[string]int
}

// TestChaos checks the four promises while runners, managers and pods die at random. The seed fixes
// the choices, but not the moments at which the processes feel them.
func TestChaos(t *testing.T) {
	c := suite.Alone(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	var sessions []*chaosSession
	for i := range 8 {
		s := &chaosSession{steers: i%2 == 1, gated: i == 0}
		s.create(c, fmt.Sprint("s", i))
		// Chance may never pick a session, or cut all of its calls short, and each needs a record to audit.
		s.keepBusy(random)
		s.finish()
		sessions = append(sessions, s)
	}

	killed := map[string]int{}
	for total := 0; total < *kills; {
		s := sessions[random.IntN(len(sessions))]
		s.keepBusy(random)
		// The pause is the fault's timing, not a wait for anything.
		time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond)
		if victim, hit := s.strike(random); hit {
			killed[victim]++
			total++
		}
	}

	turns, failed, unknown, joined, decisions := 0, 0, 0, 0, 0
	for _, s := range sessions {
		s.finish()
		s.Answer("No session is stuck.")
		turns, failed, unknown = turns+s.sent, failed+s.auditTurns(), unknown+s.auditCalls()
		joined, decisions = joined+s.auditSteers(), decisions+len(s.decided)
	}
	t.Logf("seed %d: killed %v; %d turns, of which %d failed after three crashes; %d tool calls were cut short; "+
		"%d steers joined a turn; %d calls of a CLI were decided", *seed, killed, turns, failed, unknown, joined, decisions)
	assert.Positive(t, joined)
	assert.Positive(t, decisions)
	assert.Less(t, failed, turns/2)
}

func (s *chaosSession) create(c *scenario.Case, name string) {
	harness := func(a *agentSpec) {
		if s.gated {
			c.Harness(v1alpha1.HarnessCodex)(a)
			a.Permissions = v1alpha1.PermissionsAsk
		}
	}
	c.Agent(name, harness)
	c.Agent(name+"-other", func(a *agentSpec) {
		a.Providers[0].Model, a.Providers[0].API = c.Provider(name).Model, v1alpha1.APIMessages
	}, harness)
	s.Session = c.Session(name, name)
	s.accepted, s.finished, s.requestsAtEnd = map[string]bool{}, map[string]v1alpha1.TurnStatus{}, map[string]int{}
	s.allowed, s.decided = map[string]bool{}, map[string]bool{}
}

func (s *chaosSession) finish() {
	s.Until("every turn of "+s.Name+" to finish", func() bool { s.look(); return len(s.finished) == s.sent })
}

// keepBusy tidies the inbox as a client does, and tops it up. Each turn makes two calls, each of which
// leaves a record. Now and then it switches agent in the same write.
func (s *chaosSession) keepBusy(random *rand.Rand) {
	s.look()
	changes := []func(*sessionSpec){func(spec *sessionSpec) {
		spec.Turns = slices.DeleteFunc(spec.Turns, func(turn v1alpha1.Turn) bool { _, done := s.finished[turn.Name]; return done })
	}}
	for ; s.sent-len(s.finished) < 2; s.sent++ {
		name := fmt.Sprint("t", s.sent)
		record := func(call string) string {
			return fmt.Sprintf("echo %s-%s >> calls; sleep 0.0%d", name, call, random.IntN(10))
		}
		// A repeated request takes the next reply, so every reply but the last asks for calls of its own.
		// A CLI's prompt can quote earlier turns, whose scripts must then have run out.
		require.NoError(s.T, s.Model.Add(s.T.Context(), model.Script{
			Model: s.Provider(s.Name).Model, Contains: "<" + name + ">", Repeat: !s.gated,
			Replies: []model.Reply{model.Bash(record("a"), record("b")), model.Bash(record("c")), {Text: "done " + name}},
		}))
		turn := v1alpha1.Turn{Name: name, Prompt: "<" + name + ">", Steer: s.steers && s.sent%2 == 1}
		changes = append(changes, func(spec *sessionSpec) { spec.Turns = append(spec.Turns, turn) })
	}
	if random.IntN(8) == 0 {
		changes = append(changes, scenario.SwitchTo(s.Name+[]string{"", "-other"}[random.IntN(2)]))
	}
	s.Edit(changes...)
}

func (s *chaosSession) strike(random *rand.Rand) (victim string, hit bool) {
	pod := s.Get().Status.PodName
	switch roll := random.IntN(20); {
	case roll < 2:
		return "manager", cluster.Manager.Kill()
	case roll < 5:
		pods := s.Pods()
		return "pod", len(pods) > 0 && s.Client.Delete(s.T.Context(), &pods[0], client.GracePeriodSeconds(int64(roll%2*10))) == nil
	}
	return "runner", cluster.KillContainer(s.Key(pod), v1alpha1.ContainerRunner)
}

func (s *chaosSession) look() {
	got := s.Get().Status
	for name := range s.accepted {
		if _, done := s.finished[name]; !done {
			require.NotNil(s.T, got.Turn(name), "%s lost its accepted turn %s", s.Name, name)
		}
	}
	for _, call := range got.PendingApprovals {
		s.decide(&call)
	}
	var requests map[string]int
	for _, turn := range got.Turns {
		s.accepted[turn.Name] = true
		if _, known := s.finished[turn.Name]; !known && turn.Phase.Finished() {
			if requests == nil {
				requests = s.requestsByTurn()
			}
			s.finished[turn.Name], s.requestsAtEnd[turn.Name] = turn, requests[turn.Name]
		}
	}
}

// decide denies the second call of each turn, and allows the others.
func (s *chaosSession) decide(call *v1alpha1.PendingApproval) {
	if s.decided[call.ID] {
		return
	}
	command := commandOf(call.Input)
	require.NotContains(s.T, s.allowed, command, "%s asked twice about one call", s.Name)
	s.decided[call.ID], s.allowed[command] = true, !strings.HasSuffix(command, "-b")
	approval := v1alpha1.Approval{ID: call.ID, Decision: v1alpha1.DecisionDeny, By: ownUserName(s.Case)}
	if s.allowed[command] {
		approval.Decision = v1alpha1.DecisionAllow
	}
	s.Edit(func(spec *sessionSpec) { spec.Approvals = []v1alpha1.Approval{approval} })
}

// commandOf returns the name under which a call records its run.
func commandOf(input string) string { return strings.Fields(input)[1] }

func (s *chaosSession) requestsByTurn() map[string]int {
	byTurn := map[string]int{}
	for _, request := range cluster.Scripted.Requests(s.Provider(s.Name).Model) {
		// A prompt may come joined to that of an earlier turn which got no answer.
		prompt := request.Prompt()
		byTurn[strings.Trim(prompt[max(strings.LastIndex(prompt, "<"), 0):], "<>")]++
	}
	return byTurn
}

// auditTurns holds the model's own record against what status said.
func (s *chaosSession) auditTurns() (failed int) {
	requests := s.requestsByTurn()
	for name, turn := range s.finished {
		assert.Equal(s.T, s.requestsAtEnd[name], requests[name], "%s ran its finished turn %s again", s.Name, name)
		answered := s.finished[strings.TrimPrefix(turn.Output, "done ")]
		switch {
		case turn.Phase != v1alpha1.TurnCompleted:
			failed++
			assert.Contains(s.T, turn.Message, "died 3 times", "%s: turn %s", s.Name, name)
		case !s.gated:
			assert.Equal(s.T, cmp.Or(turn.Joined, name), cmp.Or(answered.Joined, answered.Name), "%s: turn %s has another's answer", s.Name, name)
		}
	}
	return failed
}

// auditCalls holds the tools' own record against the results that the model was given.
func (s *chaosSession) auditCalls() (unknown int) {
	volume, err := cluster.VolumeOf(s.T.Context(), s.Key(s.Get().Status.ClaimName))
	require.NoError(s.T, err)
	data, err := os.ReadFile(filepath.Join(volume, "workspace", "calls"))
	require.NoError(s.T, err)
	runs := map[string]int{}
	for _, call := range strings.Fields(string(data)) {
		runs[call]++
		assert.Equal(s.T, 1, runs[call], "%s ran the call %s twice", s.Name, call)
		assert.True(s.T, !s.gated || s.allowed[call], "%s ran the call %s, which nobody allowed", s.Name, call)
	}
	for _, event := range s.Events(parley.LogOptions{}) {
		if event.Type != live.ToolResult {
			continue
		}
		switch call := commandOf(string(event.Call.Input)); {
		case !event.IsError:
			assert.Equal(s.T, 1, runs[call], "%s lost the call %s", s.Name, call)
		case strings.Contains(event.Text, "call was not run"):
			assert.Zero(s.T, runs[call], "%s ran the call %s, and said that it had not", s.Name, call)
		default:
			unknown++
		}
	}
	return unknown
}

// auditSteers reads the last request, which holds the whole history.
func (s *chaosSession) auditSteers() (joined int) {
	all := cluster.Scripted.Requests(s.Provider(s.Name).Model)
	history := strings.Join(all[len(all)-1].Lines(), "\n")
	for name, turn := range s.finished {
		if turn.Joined != "" {
			joined++
			assert.Equal(s.T, 1, strings.Count(history, "<"+name+">"), "%s: the deliveries of steer %s", s.Name, name)
			assert.Equal(s.T, s.finished[turn.Joined].StopReason, turn.StopReason, "%s: steer %s did not end with its turn", s.Name, name)
		}
	}
	return joined
}
