package triggers

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

// resolvePatience is how long an event may wait for its forge.
const resolvePatience = 24 * time.Hour

// resolve has the source judge a waiting event that it could not judge on arrival. It returns when to try again.
func (a *attempt) resolve(ctx context.Context) (retry time.Time, err error) {
	if len(a.work.Unresolved) == 0 {
		return retry, nil
	}
	end, retry := a.calls.begin(a.run, plan.ToForge)
	if end == nil {
		return retry, nil
	}
	defer end()
	next, work := a.run.DeepCopy(), a.work
	if resolver, ok := a.sources[plan.SourceOf(a.trigger)].(Resolver); ok {
		work.Work, err = resolver.Resolve(ctx, a.trigger, work.Work)
	} else {
		err = &event.SkipError{Reason: v1alpha1.ReasonEventInvalid, Message: "The trigger no longer has the source of this event."}
	}
	if err == nil {
		next.Status.BlockedSince = nil
		err = a.attach(ctx, next, work)
	}
	if err != nil {
		next = a.afterFailure(err, resolvePatience)
	}
	if since := next.Status.BlockedSince; since != nil {
		retry = time.Now().Add(min(max(time.Since(since.Time)/2, time.Second), 5*time.Minute))
	}
	return retry, a.become(ctx, next)
}

// afterFailure returns the run's next state after an error from its source.
func (a *attempt) afterFailure(err error, patience time.Duration) *plan.Run {
	cause := causeOf(a.trigger, err)
	if _, skipped := errors.AsType[*event.SkipError](err); skipped || errors.Is(err, ErrIgnored) {
		return plan.Finish(a.trigger, a.run, v1alpha1.RunSkipped, cause, time.Now())
	}
	return plan.Block(a.trigger, a.run, cause, patience, time.Now())
}

// prepare gives a starting run its session, as the template has it now.
func (a *attempt) prepare(ctx context.Context) error {
	if !a.readable {
		return a.become(ctx, plan.Finish(a.trigger, a.run, v1alpha1.RunFailed, plan.Unreadable, time.Now()))
	}
	session, err := a.session(ctx, a.live)
	if err == nil {
		err = a.restoreLabel(ctx, session)
	}
	if err != nil {
		return err
	}
	if next := plan.Divert(a.trigger, a.run, a.work, session, time.Now()); next != nil {
		return a.become(ctx, next)
	}
	if resolver, ok := a.sources[plan.SourceOf(a.trigger)].(Resolver); ok && a.work.Close && session != nil {
		if err := resolver.CheckClose(ctx, a.trigger, a.work.Work, session); err != nil {
			return a.become(ctx, a.afterFailure(err, a.options.StallTimeout))
		}
	}
	next, err := a.writeSession(ctx, session)
	switch {
	case lostRace(err):
		return err
	case err != nil:
		cause := plan.Cause{Reason: v1alpha1.ReasonSessionRefused, Message: "The session could not be written: " + err.Error()}
		next = plan.Block(a.trigger, a.run, cause, a.options.StallTimeout, time.Now())
	}
	return a.become(ctx, next)
}

// writeSession creates, updates or closes the session, and returns the run's next state.
func (a *attempt) writeSession(ctx context.Context, existing *plan.Session) (_ *plan.Run, err error) {
	var session *plan.Session
	switch {
	case a.work.Prompt == "":
		return plan.ClosedSession(a.trigger, a.run, time.Now()), a.updateSession(ctx, existing, plan.WithClose(existing))
	case existing == nil:
		session = plan.NewSession(a.trigger, a.run, a.work)
		err = a.createSession(ctx, session)
	default:
		session = plan.WithTemplate(a.trigger, a.work, existing)
		err = a.updateSession(ctx, existing, session)
	}
	return plan.Assign(a.run, session), err
}

func (a *attempt) createSession(ctx context.Context, session *plan.Session) error {
	sessions, err := a.parley(session.Namespace)
	if err != nil {
		return err
	}
	// The session of an Agent that does not exist stalls, and says so.
	defaults, err := sessions.SessionDefaults(ctx, session.Spec.AgentRef.Name)
	if err != nil && !errors.Is(err, parley.ErrNotFound) {
		return err
	}
	parley.ApplyDefaults(&session.Spec, v1alpha1.SessionDefaults{Storage: defaults.Storage})
	return a.client.Create(ctx, session)
}

// updateSession patches, which leaves alone the fields of a later release. It fails if the session has changed.
func (a *attempt) updateSession(ctx context.Context, before, after *plan.Session) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return a.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// restoreLabel brings a session back into the cache, which has only those with the label.
func (a *attempt) restoreLabel(ctx context.Context, session *plan.Session) error {
	if session == nil || !plan.Made(a.trigger, session) {
		return nil
	}
	before := session.DeepCopy()
	metav1.SetMetaDataLabel(&session.ObjectMeta, v1alpha1.LabelTrigger, a.trigger.Name)
	return a.updateSession(ctx, before, session)
}
