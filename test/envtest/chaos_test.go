package envtest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

var (
	kills = flag.Int("kills", 40, "how many processes and pods TestChaos kills; half as many again are aimed at hibernation")
	seed  = flag.Uint64("seed", 1, "the seed of TestChaos's choices")
)

// chaosRole is how a session is used.
type chaosRole struct {
	// owner makes the session private, and so its turns and decisions are posted.
	owner string
	// steers sends every other turn as a steer. gated makes each call wait for a decision. cancels cancels some turns.
	steers, gated, cancels bool
	// cli runs a CLI harness. capped shares a budget that runs out.
	cli, capped bool
	// writes has each call leave a file, and its checksum.
	writes bool
}

var chaosRoles = []chaosRole{
	{gated: true, cli: true}, {steers: true}, {capped: true}, {steers: true},
	{owner: "ann", gated: true}, {owner: "ann", steers: true}, {owner: "bob", cancels: true}, {owner: "bob", steers: true, capped: true},
}

// chaosSession is a session, and what its user has seen of it.
type chaosSession struct {
	*scenario.Session
	chaosRole
	// poster is nil for a session with no owner.
	poster *poster

	sent     int
	finished map[string]v1alpha1.TurnStatus
	// requestsAtEnd is how many requests the model had had for a turn when it was seen to have finished.
	requestsAtEnd map[string]int
	// decided has the ids of the requests for a decision, and cancelled the turns that were asked to stop.
	decided, cancelled map[string]bool
	// accepted has the names of turns, and allowed the decision on each command that was asked about. The poster adds to both.
	accepted, allowed sync.Map
}

// TestChaos checks the four promises, the ledger, a budget and hibernation while runners, managers and pods die at random.
// The seed fixes the choices, but not the moments at which the processes feel them.
func TestChaos(t *testing.T) {
	store := giveTheManagerABucket(t)
	c := suite.Alone(t)
	c.AwaitLiveAPI()
	random := rand.New(rand.NewPCG(*seed, 0))
	var sessions []*chaosSession
	c.Grant("parley-admin", "ann")
	c.Grant("parley-user", "bob")
	for i, role := range chaosRoles {
		sessions = append(sessions, newChaosSession(c, fmt.Sprint("s", i), role))
	}
	budgets := newChaosBudgets(c, sessions)
	// Chance may never pick a session, or cut all of its calls short, and each needs a record to audit.
	runRound(sessions, random)

	// The sessions that hibernate have a namespace and kills of their own. Neither half is audited while the other strikes.
	calm, becalm := context.WithCancel(t.Context())
	var hibernation sync.WaitGroup
	defer hibernation.Wait()
	defer becalm()
	hibernation.Go(func() {
		t.Run("hibernation", func(t *testing.T) { hibernateInChaos(suite.Alone(t), store, calm.Done()) })
	})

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

	becalm()
	finishAll(sessions)
	hibernation.Wait()
	budgets.auditCap(random)
	for _, s := range sessions {
		s.Edit(s.send(v1alpha1.Turn{Name: "last", Prompt: "No session is stuck."}))
	}
	turns, posted, failed, unknown, joined, decisions, cancelled := 0, 0, 0, 0, 0, 0, 0
	for _, s := range sessions {
		s.Until("the last turn of "+s.Name, func() bool { s.look(); return len(s.finished) > s.sent })
		assert.Equal(t, v1alpha1.TurnCompleted, s.finished["last"].Phase, s.Name)
		delete(s.finished, "last")
		turns, posted, failed, unknown = turns+s.sent, posted+s.auditPosts(), failed+s.auditTurns(), unknown+s.auditCalls()
		joined, decisions, cancelled = joined+s.auditSteers(), decisions+len(s.decided), cancelled+len(s.cancelled)
	}
	calls := budgets.auditLedger()
	t.Logf("seed %d: killed %v; %d turns, of which %d were posted, %d asked to stop, and %d failed after three crashes; "+
		"%d tool calls were cut short; %d steers joined a turn; %d calls were decided; the ledger has %d model calls",
		*seed, killed, turns, posted, cancelled, failed, unknown, joined, decisions, calls)
	assert.Positive(t, joined)
	assert.Positive(t, decisions)
	assert.Positive(t, cancelled)
	assert.Less(t, failed, turns/2)
}

func newChaosSession(c *scenario.Case, name string, role chaosRole) *chaosSession {
	s := &chaosSession{
		chaosRole: role, finished: map[string]v1alpha1.TurnStatus{}, requestsAtEnd: map[string]int{},
		decided: map[string]bool{}, cancelled: map[string]bool{},
	}
	harness := func(a *agentSpec) {
		if s.cli {
			c.Harness(v1alpha1.HarnessCodex)(a)
		}
		if s.gated {
			a.Permissions = v1alpha1.PermissionsAsk
		}
	}
	c.Agent(name, harness, costsOnePerOutputToken)
	c.Agent(name+"-other", func(a *agentSpec) {
		a.Providers[0].Model, a.Providers[0].API = c.Provider(name).Model, v1alpha1.APIMessages
	}, harness, costsOnePerOutputToken)
	if s.owner == "" {
		s.Session = c.Session(name, name)
	} else {
		s.Session = c.Private(name, name, s.owner)
		s.poster = newPoster(s)
	}
	return s
}

// runRound has each session run two turns.
func runRound(sessions []*chaosSession, random *rand.Rand) {
	for _, s := range sessions {
		s.keepBusy(random)
	}
	finishAll(sessions)
}

func finishAll(sessions []*chaosSession) {
	sessions[0].Until("every turn to finish", func() bool {
		done := true
		for _, s := range sessions {
			s.look()
			done = done && len(s.finished) == s.sent
		}
		return done
	})
}

// keepBusy tidies the inbox as a client does, and tops it up. Now and then it switches agent in the same write.
func (s *chaosSession) keepBusy(random *rand.Rand) {
	s.look()
	changes := []func(*sessionSpec){s.tidy}
	warmedUp := s.sent > 0
	for s.sent-len(s.finished) < 2 {
		changes = append(changes, s.nextTurn(random))
	}
	// The last turn but one is the one that runs, or is about to.
	if name := fmt.Sprint("t", s.sent-2); s.cancels && warmedUp && (len(s.cancelled) == 0 || random.IntN(2) == 0) {
		s.cancelled[name] = true
		s.poster.cancel(name)
	}
	if random.IntN(8) == 0 {
		changes = append(changes, scenario.SwitchTo(s.Name+[]string{"", "-other"}[random.IntN(2)]))
	}
	s.Edit(changes...)
}

func (s *chaosSession) tidy(spec *sessionSpec) {
	spec.Turns = slices.DeleteFunc(spec.Turns, func(turn v1alpha1.Turn) bool { _, done := s.finished[turn.Name]; return done })
}

// nextTurn scripts a turn and sends it. Each of its calls leaves a record.
func (s *chaosSession) nextTurn(random *rand.Rand) func(*sessionSpec) {
	name := fmt.Sprint("t", s.sent)
	record := func(call string) string {
		command := fmt.Sprintf("echo %s-%s >> calls; sleep 0.0%d", name, call, random.IntN(10))
		if s.writes {
			command += fmt.Sprintf("; head -c 2000 /dev/urandom > %[1]s-%[2]s && sha256sum %[1]s-%[2]s >> ~/sums", name, call)
		}
		return command
	}
	// A repeated request takes the next reply, so every reply but the last asks for calls of its own.
	// A CLI's prompt can quote earlier turns, whose scripts must then have run out.
	require.NoError(s.T, s.Model.Add(s.T.Context(), model.Script{
		Model: s.Provider(s.Name).Model, Contains: "<" + name + ">", Repeat: !s.cli,
		Replies: []model.Reply{model.Bash(record("a"), record("b")), model.Bash(record("c")), {Text: "done " + name}},
	}))
	turn := v1alpha1.Turn{Name: name, Prompt: "<" + name + ">", Steer: s.steers && s.sent%2 == 1}
	s.sent++
	return s.send(turn)
}

// send posts a turn, or returns the change that adds it to the spec.
func (s *chaosSession) send(turn v1alpha1.Turn) func(*sessionSpec) {
	if s.poster == nil {
		return func(spec *sessionSpec) { spec.Turns = append(spec.Turns, turn) }
	}
	s.poster.send(turn)
	return func(*sessionSpec) {}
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
	// A post that is accepted after status has been read need not be in it.
	var unfinished []string
	for name := range s.accepted.Range {
		if _, done := s.finished[name.(string)]; !done {
			unfinished = append(unfinished, name.(string))
		}
	}
	got := s.Get().Status
	for _, name := range unfinished {
		require.NotNil(s.T, got.Turn(name), "%s lost its accepted turn %s", s.Name, name)
	}
	for _, call := range got.PendingApprovals {
		s.decide(&call)
	}
	var requests map[string]int
	for _, turn := range got.Turns {
		s.accepted.Store(turn.Name, true)
		if _, known := s.finished[turn.Name]; !known && turn.Phase.Finished() {
			if requests == nil {
				requests = s.requestsByTurn()
			}
			s.finished[turn.Name], s.requestsAtEnd[turn.Name] = turn, requests[turn.Name]
		}
	}
}

func (s *chaosSession) decide(call *v1alpha1.PendingApproval) {
	if s.decided[call.ID] {
		return
	}
	s.decided[call.ID] = true
	if s.poster != nil {
		s.poster.decide(call.ID)
		return
	}
	approval := v1alpha1.Approval{ID: call.ID, Decision: v1alpha1.DecisionDeny, By: ownUserName(s.Case)}
	if s.allows(call.Input) {
		approval.Decision = v1alpha1.DecisionAllow
	}
	s.Edit(func(spec *sessionSpec) { spec.Approvals = []v1alpha1.Approval{approval} })
}

// allows denies the second call of each turn, and allows the others. It notes its decision.
func (s *chaosSession) allows(input string) bool {
	command := commandOf(input)
	allow := !strings.HasSuffix(command, "-b")
	_, asked := s.allowed.Swap(command, allow)
	assert.False(s.T, asked, "%s asked twice about the call %s", s.Name, command)
	return allow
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
