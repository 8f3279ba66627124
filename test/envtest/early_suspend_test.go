package envtest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestASessionThatIsSentATurnAsItStartsStaysDownWhenItIsSuspended(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	fresh, asleep := p.Session("fresh", "late"), p.Session("asleep", "a", idleAfterASecond)
	p.Agent("a", scenario.NoWorkspace)
	asleep.Answer("One.")
	asleep.AwaitSleep()

	// Each send follows its turn, and so asks for a pod, before there is one.
	sends := []*pluginRun{p.start("send", "asleep", "Two."), p.start("send", "fresh", "One.")}
	awaitEntry(fresh, "One.")
	p.Agent("late", scenario.NoWorkspace)
	for i, s := range []*scenario.Session{asleep, fresh} {
		sends[i].exits(0)
		p.ok("suspend", s.Name)
		// Status follows an edit only after a pass that would have started the pod.
		for _, timeout := range []time.Duration{time.Minute, time.Hour} {
			s.Edit(func(spec *sessionSpec) { spec.IdleTimeout = duration(timeout) })
			assert.Empty(t, s.AwaitPhase(v1alpha1.SessionSuspended).PodName, s.Name)
		}
		assert.Empty(t, s.Pods(), s.Name)
	}
}
