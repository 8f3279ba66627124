package session

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

func TestTheNextMoveFollowsFromStatusAndTheSpec(t *testing.T) {
	const (
		asleep    = "{status: {journalID: j, agent: {name: a}, claimName: c, phase: Idle, asleepSince: '2029-12-30T00:00:00Z'}}"
		turn      = "{spec: {turns: [{name: t, prompt: p}]}}"
		suspended = "{spec: {suspend: true}, status: {phase: Suspended}}"
		stalled   = "{status: {conditions: [{type: Stalled, status: 'True', reason: SnapshotLost}]}}"
		adopts    = "{spec: {storage: {existingSnapshot: other}}}"
	)
	in := func(state string) string {
		snapshot := ", snapshot: {id: i, session: '" + string(sessionFrom(t).UID) + "'}"
		if state == "Saving" || state == "Awake" {
			snapshot = ""
		}
		return "{status: {hibernation: {state: " + state + ", since: '2029-12-31T23:00:00Z'" + snapshot + "}}}"
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	noClaim := func(seen *observation) { seen.claim = nil }
	noBucket := func(seen *observation) { seen.hasBucket = false }
	noSlot := func(seen *observation) { seen.hasSlot = false }
	reader := func(seen *observation) {
		seen.claim.Annotations[children.AnnotationReadUntil] = now.Add(time.Minute).Format(time.RFC3339)
	}
	pod := func(seen *observation) {
		seen.pod = children.Pod(seen.session, children.Shape{}, children.Platform{}, "")
		seen.pod.CreationTimestamp.Time = now.Add(-time.Hour)
	}

	for name, test := range map[string]struct {
		session  []string
		change   func(*observation)
		move     move
		obstacle string
	}{
		"a day's sleep is enough":    {[]string{asleep}, nil, prepare, ""},
		"less is not":                {[]string{asleep, "{status: {asleepSince: '2029-12-31T00:00:01Z'}}"}, nil, 0, ""},
		"nor is it for a longer one": {[]string{asleep, "{spec: {storage: {hibernateAfter: 72h}}}"}, nil, 0, ""},
		"an earlier release's sleeper counts from its last turn": {
			[]string{asleep, "{status: {asleepSince: null, lastActivityAt: '2029-12-31T12:00:00Z'}}"}, nil, 0, "",
		},
		"with no bucket nothing is said": {[]string{asleep}, noBucket, 0, ""},
		"unless the session asks":        {[]string{asleep, "{spec: {storage: {hibernateAfter: 1h}}}"}, noBucket, 0, v1alpha1.ReasonNoBucket},
		"a lost claim is not saved":      {[]string{asleep}, noClaim, 0, ""},
		"a missing Agent is no obstacle": {[]string{asleep}, func(seen *observation) { clear(seen.agents) }, prepare, ""},
		"a suspended turn is":            {[]string{asleep, suspended, turn}, nil, 0, v1alpha1.ReasonUnfinishedTurn},
		"and pending writes": {
			[]string{asleep, suspended, "{status: {memory: {pendingWrites: 1}}}"}, nil, 0, v1alpha1.ReasonUndeliveredWrites,
		},
		"and an adopted claim": {[]string{asleep, "{spec: {storage: {existingClaimName: c}}}"}, nil, 0, v1alpha1.ReasonAdoptedClaim},
		"and a file that could not be copied": {
			[]string{asleep, "{status: {conditions: [{type: Hibernated, reason: FileNotCopyable}]}}"}, nil, 0, v1alpha1.ReasonFileNotCopyable,
		},

		"a save goes on":                      {[]string{asleep, in("Saving")}, nil, save, ""},
		"but no earlier manager's":            {[]string{asleep, in("Saving")}, noSlot, abandonSave, ""},
		"a turn ends it":                      {[]string{asleep, in("Saving"), turn}, nil, abandonSave, ""},
		"so does a reader":                    {[]string{asleep, in("Saving")}, reader, abandonSave, ""},
		"and the loss of the bucket's flag":   {[]string{asleep, in("Saving")}, noBucket, abandonSave, ""},
		"a claim is released whatever comes":  {[]string{asleep, in("Releasing"), turn}, nil, release, ""},
		"the bucket is cleared before a save": {[]string{asleep, in("Awake")}, nil, discard, ""},

		"a hibernated session rests":       {[]string{asleep, in("Hibernated")}, noClaim, rest, ""},
		"a resume does not wake it":        {[]string{asleep, in("Hibernated"), "{status: {phase: Suspended}}"}, noClaim, rest, ""},
		"nor does a turn while suspended":  {[]string{asleep, in("Hibernated"), suspended, turn}, noClaim, rest, ""},
		"nor a close":                      {[]string{asleep, in("Hibernated"), "{spec: {closed: true}}"}, noClaim, rest, ""},
		"a turn does":                      {[]string{asleep, in("Hibernated"), turn}, noClaim, wake, ""},
		"a wake outlasts its reader":       {[]string{asleep, in("Waking")}, pod, restore, ""},
		"unless it has stalled":            {[]string{asleep, in("Waking"), stalled}, pod, abandonWake, ""},
		"a stalled wake waits for a turn":  {[]string{asleep, in("Waking"), stalled, turn}, noClaim, restore, ""},
		"a suspension ends a wake":         {[]string{asleep, in("Waking"), "{spec: {suspend: true}}"}, pod, abandonWake, ""},
		"but not one for a stopped reader": {[]string{asleep, in("Waking"), suspended}, pod, restore, ""},
		"a pod that its node does not give up is left behind": {
			[]string{asleep, in("Waking"), turn},
			func(seen *observation) { pod(seen); seen.pod.DeletionTimestamp = &seen.pod.CreationTimestamp }, abandonWake, "",
		},
		"a new size gets a new volume": {
			[]string{asleep, in("Waking"), turn},
			func(seen *observation) { seen.session.Spec.Storage.Size = new(resource.MustParse("2Gi")) }, abandonWake, "",
		},

		"a snapshot is adopted": {[]string{adopts}, noClaim, adopt, ""},
		"and copied if it stays in the bucket": {
			[]string{adopts, asleep, in("Hibernated"), "{status: {hibernation: {snapshot: {session: other}}}}"}, noClaim, takeOver, "",
		},
		"once": {[]string{adopts, asleep, turn}, nil, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			session := sessionFrom(t, test.session...)
			agent := &v1alpha1.Agent{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1alpha1.AgentSpec{Providers: []v1alpha1.Provider{{Name: "p"}}}}
			seen := observation{
				now: now, stored: session, session: session, hasBucket: true, hasSlot: true, claim: children.Claim(session),
				agents: map[string]*v1alpha1.Agent{"a": agent},
			}
			seen.claim.Status.Phase = corev1.ClaimBound
			if test.change != nil {
				test.change(&seen)
			}
			p := makePlan(seen, children.Platform{})
			assert.Equal(t, test.move, p.move)
			assert.Equal(t, test.obstacle, cmp.Or(p.obstacle, &link.Problem{}).Reason)
		})
	}
}

func TestACloseThatGivesUpAWakeAsksForNoOther(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	session := sessionFrom(t, `{metadata: {generation: 2}, spec: {closed: true, turns: [{name: t, prompt: p}]},
		status: {journalID: j, claimName: c, hibernation: {state: Waking, snapshot: {id: i}}}}`)
	seen := observation{now: now, stored: session, session: session, pod: children.Pod(session, children.Shape{}, children.Platform{}, "")}
	seen.pod.CreationTimestamp.Time = now.Add(-closingPatience)
	want := makePlan(seen, children.Platform{})
	require.Equal(t, abandonWake, want.move)

	released := session.DeepCopy()
	enter(released, v1alpha1.HibernationReleasing, session.Status.Snapshot(), now)
	conclude(seen, want, outcome{session: released, pod: seen.pod})
	assert.False(t, makePlan(observation{now: now, stored: released, session: released}, children.Platform{}).start)
}
