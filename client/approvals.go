package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
)

const (
	approvalOwner = "parley-client/approval/"
	// statusLag is how long a decision waits for status before it asks the runner, and then for the runner's answer.
	statusLag = 5 * time.Second
)

// Approve lets the call with this id in status.pendingApprovals run. It returns once the session has
// taken the decision, or at once if the session is suspended.
//
// Others can read a private session's spec, so a decision on one that has a reason is posted to the live API.
func (s *Session) Approve(ctx context.Context, id, reason string) error {
	return s.decide(ctx, v1alpha1.Approval{ID: id, Decision: v1alpha1.DecisionAllow, Reason: reason})
}

// ApproveForSession is like Approve, and also allows every later call of the same agent, in this session, that has the
// same tool and the same input.
func (s *Session) ApproveForSession(ctx context.Context, id, reason string) error {
	return s.decide(ctx, v1alpha1.Approval{ID: id, Decision: v1alpha1.DecisionAllow, ForSession: true, Reason: reason})
}

// Deny refuses a call, as Approve allows one. The model is told the reason, and the turn goes on.
func (s *Session) Deny(ctx context.Context, id, reason string) error {
	return s.decide(ctx, v1alpha1.Approval{ID: id, Decision: v1alpha1.DecisionDeny, Reason: reason})
}

func (s *Session) decide(ctx context.Context, decision v1alpha1.Approval) (err error) {
	if err := bounds.CheckText(decision.Reason); err != nil {
		return failure(ErrInvalid, "the reason %w", err)
	}
	if decision.By, err = s.client.userName(ctx); err != nil {
		return err
	}
	// The log shows a request a moment before status does.
	if err := s.awaitPending(ctx, decision.ID); err != nil {
		return err
	}
	var generation int64
	err = s.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
		pending := isPending(session, decision.ID)
		at := slices.IndexFunc(session.Spec.Approvals, func(a v1alpha1.Approval) bool { return a.ID == decision.ID })
		switch {
		case session.Generation < generation:
			return false, nil
		case !pending && generation == 0:
			return false, failure(ErrNotFound, "session %q has no pending approval %q", s.name, decision.ID)
		case !pending:
			_, _ = s.disown(ctx, session, approvalOwner+decision.ID) // the decision stands either way
			return true, nil
		case at >= 0 && session.Spec.Approvals[at].Decision != decision.Decision:
			other := session.Spec.Approvals[at]
			return false, failure(ErrConflict, "%s has already decided approval %q: %s", other.By, other.ID, other.Decision)
		case at >= 0 && decision.ForSession && !session.Spec.Approvals[at].ForSession:
			return false, failure(ErrConflict, "%s has already allowed approval %q, for this once", session.Spec.Approvals[at].By, decision.ID)
		case at >= 0:
			generation = session.Generation
			return session.Spec.Suspend, nil
		case session.Private() && decision.Reason != "":
			return true, s.holding(ctx, func(ctx context.Context) error {
				_, err := postJSON(ctx, s, "approvals", nil, &decision)
				return err
			})
		}
		written, err := s.own(ctx, session.UID, manager{name: approvalOwner + decision.ID}, &entries{Approvals: []v1alpha1.Approval{decision}})
		if err == nil {
			generation = written.Generation
		} else if errors.Is(err, ErrInvalid) && s.decidedMeanwhile(ctx, decision.ID) {
			err = nil
		}
		return false, err
	})
	if generation != 0 && errors.Is(err, errOutOfPatience) {
		return errPending(s)
	}
	return err
}

func isPending(session *v1alpha1.AgentSession, id string) bool {
	return slices.ContainsFunc(session.Status.PendingApprovals, func(p v1alpha1.PendingApproval) bool { return p.ID == id })
}

// awaitPending waits for status to list an id: briefly if a running turn could have requested that approval, and then for
// as long as the runner has the call.
func (s *Session) awaitPending(ctx context.Context, id string) error {
	waiting, cancel := context.WithTimeout(ctx, statusLag)
	defer cancel()
	listed := false
	err := s.await(waiting, func(session *v1alpha1.AgentSession) (bool, error) {
		listed = isPending(session, id)
		return listed || meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionIdle), nil
	})
	if !listed && ctx.Err() == nil && (err == nil || waiting.Err() != nil) {
		err = s.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
			return isPending(session, id) || session.Status.PodName == "" || !s.runnerHasCall(ctx, id), nil
		})
	}
	if errors.Is(err, errOutOfPatience) {
		return nil
	}
	return err
}

// runnerHasCall is false if the runner cannot be asked, because a decision in the spec takes no right on the live API.
func (s *Session) runnerHasCall(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, statusLag)
	defer cancel()
	calls, _ := s.PendingCalls(ctx)
	return slices.ContainsFunc(calls, func(call live.PendingCall) bool { return call.ID == id })
}

// decidedMeanwhile reports whether another person's decision came first, which the watch then shows.
func (s *Session) decidedMeanwhile(ctx context.Context, id string) bool {
	session, err := s.Get(ctx)
	return err == nil && slices.ContainsFunc(session.Spec.Approvals, func(a v1alpha1.Approval) bool { return a.ID == id })
}
