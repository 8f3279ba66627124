package plan

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
)

var noon = time.Date(2030, time.May, 6, 12, 0, 0, 0, time.UTC)

// world is an Observation that a test changes as the controllers would.
type world struct {
	Observation
	t *testing.T
}

func newWorld(t *testing.T, maxActive int32) *world {
	trigger := &Trigger{
		ObjectMeta: metav1.ObjectMeta{Name: "hook", UID: "uid", Generation: 1, CreationTimestamp: metav1.NewTime(noon)},
		Spec:       v1alpha1.AgentTriggerSpec{Webhook: &v1alpha1.TriggerWebhook{}, MaxActive: maxActive},
	}
	return &world{Observation{Trigger: trigger, Work: map[string]Work{}, Key: []byte("key"), Now: noon}, t}
}

func (w *world) receive(name string, work event.Work) *Run {
	w.Now = w.Now.Add(time.Second)
	run := Receive(w.Trigger, &Run{}, name, w.Now)
	run.Name, run.Spec.Work = name, []byte("sealed")
	w.Runs, w.Work[name] = append(w.Runs, run), Work{Work: work, Owner: w.Trigger.Spec.Session.Owner}
	return run
}

func (w *world) run(name string) *Run {
	for _, run := range w.Runs {
		if run.Name == name {
			return run
		}
	}
	w.t.Fatalf("no run %s", name)
	return nil
}

// dispatch applies one pass, and describes its changes.
func (w *world) dispatch() (changes []string) {
	changed, _ := Dispatch(w.Observation)
	for _, run := range changed {
		*w.run(run.Name) = *run
		change := run.Name + " " + string(run.Status.Phase)
		if run.Status.Reason != "" {
			change += " " + run.Status.Reason
		}
		changes = append(changes, change)
	}
	return changes
}

func (w *world) finish(name string) {
	run := w.run(name)
	run.Status.SessionUID = "session"
	*run = *Finish(w.Trigger, run, v1alpha1.RunSucceeded, Cause{}, w.Now)
}

// createSession creates the session that a starting run names.
func (w *world) createSession(name string) *Session {
	session := NewSession(w.Trigger, w.run(name), w.Work[name])
	session.UID, session.CreationTimestamp = "session", metav1.NewTime(w.Now)
	w.Sessions = append(w.Sessions, session)
	return session
}
