package triggers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	// arrivalLookups is how long a delivery waits for its forge. Gitea hangs up after five seconds.
	arrivalLookups = 3 * time.Second
	laterLookups   = 30 * time.Second
)

// forges is the Source, the Resolver and the Reporter of triggers that have a forge.
type forges struct {
	secrets     *Secrets
	compiled    compiler[*event.Forge]
	connections *connections
}

var _ Resolver = (*forges)(nil)

func newForges(secrets *Secrets) *forges {
	return &forges{secrets, newCompiler(event.CompileForge), newConnections(secrets)}
}

func (f *forges) verifier(ctx context.Context, trigger *plan.Trigger) (event.Verifier, error) {
	ref := trigger.Spec.Forge.WebhookSecretRef
	secret, err := f.secrets.Get(ctx, trigger.Namespace, ref)
	if err != nil {
		return nil, err
	}
	verify, err := event.ForgeVerifier(secret)
	if err != nil {
		return nil, invalidKey(ref, err)
	}
	return verify, nil
}

func (f *forges) Check(ctx context.Context, trigger *plan.Trigger) error {
	if _, err := f.compiled.get(trigger); err != nil {
		return err
	}
	if _, err := f.verifier(ctx, trigger); err != nil {
		return err
	}
	connected, err := f.connections.get(ctx, trigger)
	if err != nil {
		return err
	}
	return forgeProblem(connected.check(ctx))
}

func (f *forges) Authenticate(ctx context.Context, trigger *plan.Trigger, header http.Header, body []byte) error {
	verify, err := f.verifier(ctx, trigger)
	if err != nil {
		return err
	}
	return verify(header, body)
}

// Receive stores an event that cannot be judged now, because a forge does not send one again.
// It judges the others at once, so that strangers' events never take up the queue.
func (f *forges) Receive(ctx context.Context, trigger *plan.Trigger, _ http.Header, body []byte) (event.Work, error) {
	work, err := f.judge(ctx, trigger, arrivalLookups, body)
	if work.ID != "" && affectsEveryEvent(err) {
		work.Unresolved = body
		return work, nil
	}
	return work, forgeProblem(err)
}

// affectsEveryEvent reports whether a failed lookup is worth waiting for. A failure that concerns one sender is not,
// because an unresolved event holds up later ones.
func affectsEveryEvent(err error) bool {
	if failure, ok := errors.AsType[*forge.Error](err); ok {
		return failure.Retryable || failure.Status == http.StatusUnauthorized
	}
	_, secretMissing := errors.AsType[*Problem](err)
	return secretMissing
}

func (f *forges) Resolve(ctx context.Context, trigger *plan.Trigger, work event.Work) (event.Work, error) {
	resolved, err := f.judge(ctx, trigger, laterLookups, work.Unresolved)
	switch _, skipped := errors.AsType[*event.SkipError](err); {
	case errors.Is(err, ErrIgnored):
		return work, &event.SkipError{Reason: event.ReasonFiltered, Message: "the event turned out not to be for this trigger"}
	case err == nil || skipped || affectsEveryEvent(err):
		return resolved, forgeProblem(err)
	}
	cause := causeOf(trigger, forgeProblem(err))
	return work, &event.SkipError{Reason: cause.Reason, Message: cause.Message}
}

func (f *forges) judge(ctx context.Context, trigger *plan.Trigger, patience time.Duration, body []byte) (event.Work, error) {
	compiled, err := f.compiled.get(trigger)
	if err != nil {
		return event.Work{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return compiled.Work(ctx, &lookup{f.connections, trigger}, time.Now(), body)
}

// CheckClose keeps a session for as long as a pull request that it opened is open.
func (f *forges) CheckClose(ctx context.Context, trigger *plan.Trigger, work event.Work, session *plan.Session) error {
	if session.Status.Workspace == nil || work.Thread == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, laterLookups)
	defer cancel()
	for _, number := range slices.Backward(session.Status.Workspace.PullRequests) {
		if number == work.Thread.Number {
			continue
		}
		connected, err := f.connections.get(ctx, trigger)
		if err != nil {
			return err
		}
		switch pull, err := connected.PullRequest(ctx, number); {
		case err != nil && !forge.IsNotFound(err):
			return forgeProblem(err)
		case pull.Open:
			message := fmt.Sprintf("The session stays open, because its pull request #%d is open.", number)
			return &event.SkipError{Reason: v1alpha1.ReasonPullRequestOpen, Message: message}
		}
	}
	return nil
}

// forgeProblem turns a failed call into a *Problem, and returns any other error as it is.
func forgeProblem(err error) error {
	failure, ok := errors.AsType[*forge.Error](err)
	switch {
	case !ok:
		return err
	case failure.Retryable:
		return &Problem{v1alpha1.ReasonForgeUnavailable, fmt.Sprintf("A call to the forge failed, and will be repeated: %v.", failure)}
	}
	return &Problem{v1alpha1.ReasonForgeRefused, fmt.Sprintf("A call to the forge failed: %v.", failure)}
}
