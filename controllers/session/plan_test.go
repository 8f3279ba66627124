package session

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

// sessionFrom lays YAML over a new session that has the schema's defaults.
func sessionFrom(t *testing.T, layers ...string) *v1alpha1.AgentSession {
	session := &v1alpha1.AgentSession{}
	for _, text := range append([]string{
		"{metadata: {name: s, uid: u}, spec: {agentRef: {name: a}, idleTimeout: 10m, storage: {size: 1Gi}}}",
	}, layers...) {
		require.NoError(t, yaml.Unmarshal([]byte(text), session))
	}
	return session
}

// gist is a plan with its problems reduced to their reasons, and its bindings to their agents.
type gist struct {
	pod                  podPlan
	agent, stall         string
	create, warm         bool
	blocked, withSandbox bool
	recheck              time.Duration
}

func gistOf(p plan) gist {
	return gist{
		pod: p.podPlan, agent: cmp.Or(p.binding, &link.Binding{}).Identity.Agent, stall: cmp.Or(p.stall, &link.Problem{}).Reason,
		create: p.claim.create, warm: p.claim.pool != nil, blocked: p.blocked, withSandbox: p.shape.ForFiles, recheck: p.recheck,
	}
}

func TestThePlanFollowsFromWhatWasObserved(t *testing.T) {
	const (
		started = "{status: {journalID: j, agent: {name: a}}}"
		turn    = "{spec: {turns: [{name: t, prompt: p}]}}"
		idle    = 10*time.Minute + time.Second
	)
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	claim := func(seen *observation) { seen.claim = children.Claim(seen.session) }
	pod := func(seen *observation) {
		seen.pod = children.Pod(seen.session, children.ShapeOf(&seen.agents["a"].Spec), children.Platform{}, "")
		seen.pod.CreationTimestamp.Time = now
	}
	claimDeleted := func(seen *observation) { seen.claim.DeletionTimestamp = new(metav1.NewTime(now)) }
	noAgent := func(seen *observation) { delete(seen.agents, "a") }
	unreadableStore := func(seen *observation) {
		seen.agents["a"].Spec.Memory = &v1alpha1.Memory{Sharing: v1alpha1.SharingShared}
		seen.stores = map[string]storeContents{"a": {err: errors.New("forbidden")}}
	}
	transfer := func(seen *observation) {
		seen.claim.Annotations[children.AnnotationTransferUntil] = now.Add(time.Minute).Format(time.RFC3339)
	}
	run, wake := podPlan{mode: link.Run, bind: true}, podPlan{mode: link.Run, bind: true, start: true}
	type world = []func(*observation)

	for name, test := range map[string]struct {
		session []string
		world   world
		want    gist
	}{
		"a new session gets a claim and a pod": {nil, nil, gist{pod: wake, agent: "a", create: true}},
		"or both from a pool": {
			nil, world{func(seen *observation) { seen.agents["a"].Spec.WarmPool.Size = 1 }},
			gist{pod: wake, agent: "a", create: true, warm: true},
		},
		"an Ephemeral one gets no claim":    {[]string{"{spec: {storage: {type: Ephemeral}}}"}, nil, gist{pod: wake, agent: "a"}},
		"without its Agent it gets nothing": {nil, world{noAgent}, gist{stall: v1alpha1.ReasonAgentNotFound}},
		"a close gets no large claim without an Agent": {
			[]string{turn, "{metadata: {generation: 2}, spec: {closed: true, storage: {size: 2Gi}}}"}, world{noAgent},
			gist{pod: podPlan{mode: link.Close, start: true, leaving: link.ForRest}, stall: v1alpha1.ReasonAgentNotFound, blocked: true},
		},
		"nor one over its own limit": {
			[]string{turn, "{metadata: {generation: 2}, spec: {closed: true, limits: {session: {storage: 500Mi}}}}"}, world{noAgent},
			gist{pod: podPlan{mode: link.Close, start: true, leaving: link.ForRest}, stall: v1alpha1.ReasonStorageLimitExceeded, blocked: true},
		},
		"a new session whose store cannot be read gets a pod, but none from a pool": {
			nil, world{unreadableStore, func(seen *observation) { seen.agents["a"].Spec.WarmPool.Size = 1 }},
			gist{pod: wake, agent: "a", create: true},
		},
		"a lost claim is never made again": {
			[]string{started, turn}, nil,
			gist{pod: podPlan{mode: link.Run, start: true}, agent: "a", stall: v1alpha1.ReasonJournalLost, blocked: true},
		},
		"no turn runs on a claim that is being deleted": {
			[]string{started}, world{claim, pod, claimDeleted},
			gist{pod: podPlan{mode: link.Run}, agent: "a", stall: v1alpha1.ReasonJournalLost, blocked: true, recheck: idle},
		},
		"an empty claim that was deleted takes its pod with it": {
			nil, world{claim, pod, claimDeleted}, gist{pod: podPlan{mode: link.Run, replace: true}, agent: "a", blocked: true, recheck: idle},
		},
		"a pod that has ended is replaced": {
			[]string{started}, world{claim, pod, func(seen *observation) { seen.pod.Status.Phase = corev1.PodFailed }},
			gist{pod: podPlan{mode: link.Run, replace: true}, agent: "a", recheck: idle},
		},
		"an idle pod is looked at again at its timeout": {[]string{started}, world{claim, pod}, gist{pod: run, agent: "a", recheck: idle}},
		"and then goes": {
			[]string{started}, world{claim, pod, func(seen *observation) { seen.now = now.Add(idle) }},
			gist{pod: podPlan{mode: link.Finish, stop: true, leaving: link.ForRest}, agent: "a"},
		},
		"a sleeping session is looked at again when it expires": {
			[]string{started, "{spec: {ttlAfterIdle: 1h}}"}, world{claim}, gist{agent: "a", recheck: time.Hour + time.Second},
		},
		"or when a decision is due": {
			[]string{started, "{status: {pendingApprovals: [{id: x, deadline: '2030-01-01T00:00:30Z'}]}}"}, world{claim},
			gist{agent: "a", recheck: 30 * time.Second},
		},
		"a turn finishes on the agent that it began on": {
			[]string{started, "{spec: {agentRef: {name: b}}, status: {turns: [{name: t, agent: a, phase: Running}]}}"}, world{claim, pod},
			gist{pod: podPlan{mode: link.Finish, bind: true}, agent: "a", stall: v1alpha1.ReasonAgentNotFound, recheck: idle},
		},
		"a transfer wakes a session with a sandbox": {
			[]string{started}, world{claim, transfer}, gist{pod: wake, agent: "a", withSandbox: true, recheck: time.Minute},
		},
		"but not by a mark from before a suspension": {
			[]string{started, "{spec: {suspend: true}, status: {phase: Suspended}}"}, world{claim, transfer},
			gist{pod: podPlan{mode: link.Pause, stop: true, leaving: link.ForRest}, agent: "a"},
		},
		"a store that cannot be read holds up its agent": {
			[]string{started}, world{claim, pod, unreadableStore},
			gist{pod: podPlan{mode: link.Finish, bind: true}, stall: v1alpha1.ReasonMemoryUnavailable, recheck: idle},
		},
	} {
		observe := func() observation {
			session := sessionFrom(t, test.session...)
			session.CreationTimestamp.Time = now
			seen := observed(session, nil, now)
			seen.agents = map[string]*v1alpha1.Agent{"a": {ObjectMeta: metav1.ObjectMeta{Name: "a"}}}
			for _, change := range test.world {
				change(&seen)
			}
			return seen
		}
		seen := observe()
		assert.Equal(t, test.want, gistOf(makePlan(seen, children.Platform{})), name)
		assert.Equal(t, observe(), seen, "planning changes nothing: %s", name)
	}
}

func TestOnlyAPodWhoseLossCostsSomethingKeepsItsNode(t *testing.T) {
	const (
		running = "{status: {turns: [{name: t, agent: a, phase: Running}]}}"
		turn    = "{spec: {turns: [{name: t, prompt: p}]}}"
	)
	now := time.Date(2030, 1, 1, 0, 0, 10, 0, time.UTC)
	for name, test := range map[string]struct {
		session []string
		want    bool
	}{
		"an idle pod":               {},
		"a turn in the spec":        {[]string{turn}, true},
		"a running turn":            {[]string{running}, true},
		"an idle Ephemeral session": {[]string{"{spec: {storage: {type: Ephemeral}}}"}, true},
		"just after a turn":         {[]string{"{status: {lastActivityAt: '2030-01-01T00:00:06Z'}}"}, true},
		"a little later":            {[]string{"{status: {lastActivityAt: '2030-01-01T00:00:05Z'}}"}, false},
		"a stalled turn":            {[]string{turn, "{status: {conditions: [{type: Stalled, status: 'True', reason: KeyMissing}]}}"}, false},
		"a turn that waits for a person": {
			[]string{
				"{status: {turns: [{name: t, agent: a, phase: AwaitingApproval}], pendingApprovals: [{deadline: '2031-01-01T00:00:00Z'}]}}",
			}, false,
		},
	} {
		pod := &corev1.Pod{}
		children.SetProtected(&pod.ObjectMeta, true)
		seen := observed(sessionFrom(t, append(test.session, "{status: {journalID: j, agent: {name: a}}}")...), pod, now)
		assert.Equal(t, test.want, protect(seen, situation{bindable: true, parked: parked(seen)}, deadlinesOf(seen)), name)
	}
}

func TestASessionDoesNotExpireWhileItsFilesAreInUseOrAPostWaits(t *testing.T) {
	for _, test := range []struct {
		mark, status string
		start        bool
	}{
		{children.AnnotationTransferUntil, "{journalID: j, agent: {name: a}}", true},
		{children.AnnotationPostUntil, "{journalID: j, agent: {name: a}}", true},
		{children.AnnotationPostUntil, "{}", false},
	} {
		session := sessionFrom(t, "{spec: {ttlAfterIdle: 1s, agentRef: {name: absent}}, status: "+test.status+"}")
		seen := observed(session, nil, time.Now().Truncate(time.Second))
		seen.claim = children.Claim(session)
		seen.claim.Annotations[test.mark] = seen.now.Add(time.Minute).Format(time.RFC3339)
		inUse := makePlan(seen, children.Platform{})
		assert.False(t, inUse.expired, test)
		assert.Equal(t, test.start, inUse.start, test)

		seen.now = seen.now.Add(inUse.recheck)
		assert.True(t, makePlan(seen, children.Platform{}).expired, test)
	}
}
