package triggers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	// requestTimeout bounds one request to a session. A post that waits for a pod is sent again.
	requestTimeout = 5 * time.Second
	blockedPause   = 2 * time.Second
	// runningPause covers a session whose events the cache never had.
	runningPause = time.Minute
)

// runController takes a run from Starting to its outcome.
//
// The order of its steps is what runs a turn once. It stores the session's UID in the run, and only then posts the turn, with
// that UID as a precondition. The session runs a turn's name once, and no other session can get it.
type runController struct{ *program }

// attempt is one reconcile of a run.
type attempt struct {
	*program
	trigger *plan.Trigger
	run     *plan.Run
	work    plan.Work
	// readable is false if the work cannot be decrypted.
	readable bool
}

func (c *runController) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	a := &attempt{program: c.program, run: &plan.Run{}}
	err := c.client.Get(ctx, request.NamespacedName, a.run)
	if err == nil && a.run.Status.Phase == v1alpha1.RunStarting {
		// A stale copy could bring back a session that has been deleted since.
		a.run = &plan.Run{}
		err = c.live.Get(ctx, request.NamespacedName, a.run)
	}
	if err != nil || a.run.Status.Phase == "" || a.run.Status.Phase.Finished() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if a.trigger, err = c.triggerOfRun(ctx, a.run); a.trigger == nil {
		return ctrl.Result{}, err
	}
	key, err := c.keys.current(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	a.work, a.readable = key.open(a.run)
	switch {
	case a.run.Status.Phase == v1alpha1.RunWaiting:
		return resultOf(a.resolve(ctx))
	case a.run.Status.SessionUID == "":
		err = a.prepare(ctx)
	default:
		err = a.follow(ctx)
	}
	switch {
	case a.run.Status.BlockedSince != nil:
		return resultOf(time.Now().Add(blockedPause), err)
	case plan.Active(a.run):
		return resultOf(time.Now().Add(runningPause), err)
	}
	return resultOf(time.Time{}, err)
}

// triggerOfRun reads past the cache only if that lacks the trigger.
func (s *store) triggerOfRun(ctx context.Context, run *plan.Run) (*plan.Trigger, error) {
	if trigger, err := triggerFor(ctx, s.client, run); trigger != nil || err != nil {
		return trigger, err
	}
	return triggerFor(ctx, s.live, run)
}

func (a *attempt) become(ctx context.Context, next *plan.Run) error {
	if err := a.save(ctx, a.trigger, a.run, next); err != nil {
		return err
	}
	a.run = next
	return nil
}

// session returns nil if there is none of the run's name.
func (a *attempt) session(ctx context.Context, reader client.Reader) (*plan.Session, error) {
	session := &plan.Session{}
	if err := reader.Get(ctx, types.NamespacedName{Namespace: a.run.Namespace, Name: a.run.Status.Session}, session); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return session, nil
}

func (a *attempt) follow(ctx context.Context) error {
	progress, err := a.observe(ctx, a.client)
	if err == nil && (progress.Deleted() || progress.Turn == nil) {
		progress, err = a.observe(ctx, a.live)
		if err == nil {
			err = a.restoreLabel(ctx, progress.Session)
		}
	}
	if err != nil {
		return err
	}
	switch {
	case progress.MustPost() && !a.readable:
		progress.Failure = &plan.Unreadable
	case progress.MustPost():
		progress.Failure = a.failureOf(progress.Session, a.post(ctx))
	case progress.Turn == nil && !progress.Deleted() && a.run.Status.Phase == v1alpha1.RunRunning:
		// Status lists only the latest turns.
		progress.Turn, err = a.lookUp(ctx, progress.Session)
		progress.Failure = a.failureOf(progress.Session, err)
	case progress.LacksMessage():
		// The run ends all the same if the bucket does not answer.
		if turn, err := a.lookUp(ctx, progress.Session); err == nil {
			progress.Turn = turn
		}
	}
	progress.Now = time.Now()
	next, cancel := plan.Follow(progress)
	session := progress.Session
	if cancel {
		session = plan.WithCancel(a.trigger, session, a.run.Status.Turn)
	}
	if next.Status.Phase.Finished() && a.work.Close && !progress.Deleted() {
		session = plan.WithClose(session)
	}
	switch err := a.updateSession(ctx, progress.Session, session); {
	case cancel && next.Status.Phase.Finished() && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err)):
		// Waiting for a session that refuses the cancel, as with a full spec.turns, would keep the run's place for ever.
		next = plan.Uncancelled(next)
	case err != nil:
		return err
	}
	return a.become(ctx, next)
}

func (a *attempt) observe(ctx context.Context, reader client.Reader) (plan.Progress, error) {
	session, err := a.session(ctx, reader)
	progress := plan.Progress{Trigger: a.trigger, Run: a.run, Session: session, Patience: a.options.StallTimeout}
	if session != nil {
		progress.Turn = session.Status.Turn(a.run.Status.Turn)
	}
	return progress, err
}

func (a *attempt) post(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sessions, err := a.parley(a.run.Namespace)
	if err != nil {
		return err
	}
	turn := v1alpha1.Turn{
		Name: a.run.Status.Turn, Prompt: a.work.Prompt, By: v1alpha1.TriggerAuthor(a.trigger.Name), Agent: a.run.Status.Agent,
	}
	_, err = sessions.Session(a.run.Status.Session).PostIfUID(ctx, turn, a.run.Status.SessionUID)
	return err
}

func (a *attempt) lookUp(ctx context.Context, session *plan.Session) (*v1alpha1.TurnStatus, error) {
	result, err := a.result(ctx, a.run)
	if err != nil {
		return nil, err
	}
	turn := &v1alpha1.TurnStatus{Phase: v1alpha1.TurnPhase(result.Phase), StopReason: v1alpha1.StopReason(result.StopReason)}
	if !session.Private() {
		turn.Message = result.Message
	}
	return turn, nil
}

// failureOf returns nil for no error.
func (a *attempt) failureOf(session *plan.Session, err error) *plan.Cause {
	message := "The session has not answered yet. See its conditions, and whether the manager is running."
	switch {
	case err == nil:
		return nil
	case errors.Is(err, parley.ErrForbidden) || errors.Is(err, parley.ErrNoLiveAPI):
		return &plan.Cause{Reason: v1alpha1.ReasonSessionRefused, Message: err.Error()}
	case session.Status.Phase == v1alpha1.SessionPending && errors.Is(err, context.DeadlineExceeded):
		return &plan.Cause{Reason: v1alpha1.ReasonSessionStarting, Message: "The session's pod has not started yet."}
	case session.Private() || errors.Is(err, context.DeadlineExceeded):
		// A runner's error may quote the conversation.
	default:
		message += " The last error was: " + err.Error()
	}
	return &plan.Cause{Reason: v1alpha1.ReasonSessionUnreachable, Message: message}
}

// lostRace reports whether a write may succeed once the object has been read again.
func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
