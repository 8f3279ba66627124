package bench

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// spread starts sample i of n at its own part of the second, so that n samples cover the kubelet's tick evenly.
func spread(i, n int) {
	phase := time.Second * time.Duration(i) / time.Duration(n)
	<-time.After(time.Until(time.Now().Add(-phase).Truncate(time.Second).Add(time.Second + phase)))
}

// watchOne watches an object by its name, from now on.
func watchOne(c *scenario.Case, list client.ObjectList, name string) watch.Interface {
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	w, err := c.Client.Watch(c.T.Context(), list, fromCache, client.InNamespace(c.Namespace), client.MatchingFields{"metadata.name": name})
	require.NoError(c.T, err)
	c.T.Cleanup(w.Stop)
	return w
}

func until[T client.Object](t testing.TB, w watch.Interface, holds func(T) bool) {
	for deadline := time.After(15 * time.Minute); ; {
		select {
		case event := <-w.ResultChan():
			object, ok := event.Object.(T)
			require.True(t, ok, "the watch ended: %v", event.Object)
			if holds(object) {
				return
			}
		case <-deadline:
			require.FailNow(t, "waited in vain")
		}
	}
}

// watched is a session whose status is seen by a watch, with no polling.
type watched struct {
	*scenario.Session
	watch  watch.Interface
	handle *parley.Session
	turns  int
	// last is the status entry of the turn that was last waited for.
	last *v1alpha1.TurnStatus
}

// expect comes before the session is created.
func expect(c *scenario.Case, name string) *watched {
	return &watched{Session: &scenario.Session{Case: c, Name: name}, watch: watchOne(c, &v1alpha1.AgentSessionList{}, name)}
}

func (s *watched) create(agent string) *watched {
	s.Case.Session(s.Name, agent, scenario.Turn("first", "Hello."))
	s.completed("first")
	return s
}

func (s *watched) completed(turn string) {
	until(s.T, s.watch, func(session *v1alpha1.AgentSession) bool {
		s.last = session.Status.Turn(turn)
		if s.last == nil || !s.last.Phase.Finished() {
			return false
		}
		require.Equal(s.T, v1alpha1.TurnCompleted, s.last.Phase, s.last.Message)
		return true
	})
}

// send replaces the inbox with new turns in one patch, and returns the last one's name. more is further members of the spec.
func (s *watched) send(count int, prompt, more string) string {
	turns := make([]v1alpha1.Turn, count)
	for i := range turns {
		s.turns++
		turns[i] = v1alpha1.Turn{Name: fmt.Sprint("t", s.turns), Prompt: prompt}
	}
	list, err := json.Marshal(turns)
	require.NoError(s.T, err)
	s.patch(fmt.Sprintf(`"turns":%s%s`, list, more))
	return turns[count-1].Name
}

// post sends a turn through the live API, and returns its name and a function that waits for the answer.
func (s *watched) post(prompt string) (name string, accepted func()) {
	s.turns++
	if s.handle == nil {
		s.handle = s.Handle()
	}
	turn, answered := v1alpha1.Turn{Name: fmt.Sprint("t", s.turns), Prompt: prompt}, make(chan error, 1)
	go func() {
		_, err := s.handle.Post(s.T.Context(), turn)
		answered <- err
	}()
	return turn.Name, func() { require.NoError(s.T, <-answered) }
}

// postedTurn times a posted turn, until status shows it completed and the post has its answer.
func (s *watched) postedTurn() time.Duration {
	return timed(func() {
		turn, accepted := s.post("Hello.")
		s.completed(turn)
		accepted()
	})
}

func (s *watched) patch(members string) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{%s}}`, members))
	require.NoError(s.T, s.Client.Patch(s.T.Context(), &v1alpha1.AgentSession{ObjectMeta: s.Meta(s.Name)}, patch))
}

func (s *watched) turn(more string) time.Duration {
	return timed(func() { s.completed(s.send(1, "Hello.", more)) })
}

// wake puts the session to sleep, and times its next turn, as sample i of n.
func (s *watched) wake(i, n int) time.Duration {
	s.patch(`"idleTimeout":"1s"`)
	s.AwaitSleep()
	<-time.After(time.Second)
	spread(i, n)
	return s.turn(`,"idleTimeout":"1h"`)
}

// writer returns a function that times the cheapest write there is: one patch of a ConfigMap.
func writer(c *scenario.Case, name string) func() time.Duration {
	c.Create(&corev1.ConfigMap{ObjectMeta: c.Meta(name)})
	n := 0
	return func() time.Duration {
		n++
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"n":"%d"}}`, n))
		return timed(func() {
			require.NoError(c.T, c.Client.Patch(c.T.Context(), &corev1.ConfigMap{ObjectMeta: c.Meta(name)}, patch))
		})
	}
}
