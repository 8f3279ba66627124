package envtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
	"parley.dev/parley/test/seaweed"
)

// managerRespite lets a manager get some work done before the hunter kills it again.
const managerRespite = 4 * time.Second

const victimManager, victimPod = "manager", "pod"

var podVictims = []string{v1alpha1.ContainerRunner, v1alpha1.ContainerSandbox, victimPod}

// bucketRequest is a method, and the end of a key.
type bucketRequest struct{ method, key string }

// stateRequests has the requests at which a kill can be aimed, in the states that make any.
var stateRequests = map[v1alpha1.HibernationState][]bucketRequest{
	v1alpha1.HibernationSaving: {
		{http.MethodPut, "volume-000000"}, {http.MethodGet, "volume-000000"}, {http.MethodPut, "history-000000"},
		{http.MethodPut, "manifest.json"}, {http.MethodGet, "manifest.json"},
	},
	v1alpha1.HibernationWaking: {{http.MethodGet, "manifest.json"}, {http.MethodGet, "volume-000000"}},
	v1alpha1.HibernationAwake:  {{http.MethodDelete, ""}},
}

// hunter strikes sessions as they enter the states of hibernation. Some states last only milliseconds, so it watches for them.
type hunter struct {
	*scenario.Case
	store *seaweed.Server
	tally *tally
	// entered takes the name of each session that has entered a state, if there is room.
	entered chan string

	lastManagerKill time.Time
}

// aim is one kill. It falls after a pause, which begins at a request to the bucket if one is named.
type aim struct {
	victim  string
	request *bucketRequest
	pause   time.Duration
}

func (h *hunter) hunt(ctx context.Context) {
	random := rand.New(rand.NewPCG(*seed, 2))
	var strikes sync.WaitGroup
	defer strikes.Wait()
	states, leave := map[string]v1alpha1.HibernationState{}, map[string]context.CancelFunc{}
	// The API server ends a watch that falls behind.
	for ctx.Err() == nil {
		watch, err := h.Client.Watch(ctx, &v1alpha1.AgentSessionList{}, client.InNamespace(h.Namespace))
		if ctx.Err() != nil || !assert.NoError(h.T, err) {
			return
		}
		for event := range watch.ResultChan() {
			session, ok := event.Object.(*v1alpha1.AgentSession)
			if !ok || states[session.Name] == session.Status.HibernationState() {
				continue
			}
			if left := leave[session.Name]; left != nil {
				left()
			}
			state := session.Status.HibernationState()
			inState, left := context.WithCancel(ctx)
			states[session.Name], leave[session.Name] = state, left
			h.tally.add(state, countEntered)
			for _, a := range h.choose(state, random) {
				strikes.Go(func() { h.strike(inState, session, a) })
			}
			select {
			case h.entered <- session.Name:
			default:
			}
		}
	}
}

// choose keeps the manager's kills level among the states. It spares half of the saves, since one that fails begins again.
func (h *hunter) choose(state v1alpha1.HibernationState, random *rand.Rand) (aims []aim) {
	var victims []string
	managerKills := func(state v1alpha1.HibernationState) int { return h.tally.count(state, victimManager) }
	fewer := func(other v1alpha1.HibernationState) bool { return managerKills(other) < managerKills(state) }
	switch one := podVictims[random.IntN(len(podVictims))]; {
	case state == "":
	case time.Since(h.lastManagerKill) > managerRespite && !slices.ContainsFunc(hibernationStates, fewer):
		victims, h.lastManagerKill = []string{victimManager}, time.Now()
	case state == v1alpha1.HibernationWaking:
		victims = []string{one, v1alpha1.ContainerRunner, v1alpha1.ContainerSandbox}
	case state == v1alpha1.HibernationSaving && random.IntN(2) == 0:
		victims = []string{one, podVictims[random.IntN(len(podVictims))]}
	case state == v1alpha1.HibernationReleasing, state == v1alpha1.HibernationAwake && random.IntN(2) == 0:
		victims = []string{one}
	}
	for _, victim := range victims {
		a, requests := aim{victim: victim}, stateRequests[state]
		if len(requests) > 0 && random.IntN(3) > 0 {
			a.request, a.pause = &requests[random.IntN(len(requests))], time.Duration(random.IntN(2)*random.IntN(40))*time.Millisecond
		} else if state == v1alpha1.HibernationSaving || state == v1alpha1.HibernationWaking {
			a.pause = time.Duration(random.IntN(400)) * time.Millisecond
		}
		aims = append(aims, a)
	}
	return aims
}

// strike gives up when the context ends, which is when the session leaves its state.
func (h *hunter) strike(ctx context.Context, session *v1alpha1.AgentSession, a aim) {
	release := func() {}
	if a.request != nil {
		held := h.store.Hold(a.request.method, bucketFolder(session), a.request.key)
		release = held.End
		defer release()
		select {
		case <-held.Reached():
		case <-ctx.Done():
			return
		}
	}
	if a.pause > 0 {
		release()
	}
	// The pauses are the fault's timing.
	for time.Sleep(a.pause); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if h.kill(session, a.victim) {
			var now v1alpha1.AgentSession
			if assert.NoError(h.T, h.Client.Get(h.T.Context(), h.Key(session.Name), &now)) {
				h.tally.add(now.Status.HibernationState(), a.victim)
			}
			return
		}
		// The victim has not started yet, and may be waiting for the request.
		release()
	}
}

// kill finds a pod by its claim, whose name it has. That is the packer in Saving and Releasing, and the pod that restores in Waking.
func (h *hunter) kill(session *v1alpha1.AgentSession, victim string) bool {
	switch pod := (&corev1.Pod{ObjectMeta: h.Meta(session.Status.ClaimName)}); victim {
	case victimManager:
		return cluster.Manager.Kill()
	case victimPod:
		return h.Client.Delete(h.T.Context(), pod, client.GracePeriodSeconds(0)) == nil
	default:
		return cluster.KillContainer(h.Key(pod.Name), victim)
	}
}

func bucketFolder(session *v1alpha1.AgentSession) string {
	return fmt.Sprint(session.Namespace, "/", session.UID, "/")
}

var bucketFaults = []struct {
	name  string
	begin func(store *seaweed.Server, folder string, random *rand.Rand) *seaweed.Fault
}{
	{"away", func(store *seaweed.Server, folder string, _ *rand.Rand) *seaweed.Fault { return store.Away(folder) }},
	{"full", func(store *seaweed.Server, folder string, _ *rand.Rand) *seaweed.Fault { return store.Full(folder) }},
	{"cut uploads", func(store *seaweed.Server, folder string, random *rand.Rand) *seaweed.Fault {
		return store.CutUploads(folder, random.Int64N(4000))
	}},
	{"cut downloads", func(store *seaweed.Server, folder string, random *rand.Rand) *seaweed.Fault {
		return store.CutDownloads(folder, random.Int64N(2)*random.Int64N(400_000))
	}},
}

// spoilTheBucket applies each fault in turn to the folders of a quarter of the sessions.
func (h *hunter) spoilTheBucket(ctx context.Context, sleepers []*sleeper) {
	random := rand.New(rand.NewPCG(*seed, 3))
	for i := 0; ctx.Err() == nil; i++ {
		fault := bucketFaults[i%len(bucketFaults)]
		var begun []*seaweed.Fault
		for _, at := range random.Perm(len(sleepers))[:len(sleepers)/4] {
			begun = append(begun, fault.begin(h.store, sleepers[at].folder, random))
		}
		select {
		case <-time.After(time.Duration(500+random.IntN(1000)) * time.Millisecond):
		case <-ctx.Done():
		}
		for _, f := range begun {
			f.End()
			h.tally.addFaults(fault.name, f.Hits())
		}
	}
}
