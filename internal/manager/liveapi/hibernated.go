package liveapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/protocol/history"
)

var (
	errOtherOwner = errors.New("it belongs to another owner")
	errOutdated   = errors.New("it does not have all that the session's status records")
)

// snapshotFaults are the errors that say why a snapshot cannot be read. Their text is safe to show.
var snapshotFaults = []error{
	errNoBucket, errBucketAway, errBusy, errOtherOwner, errOutdated,
	bucket.ErrMissing, bucket.ErrDamaged, bucket.ErrTooNew, history.ErrDamaged, history.ErrTooNew,
}

// recall reads from a history the document that a runner would answer.
type recall func(context.Context, *storedHistory, history.Send) error

func recallDocument(name history.Document) recall {
	return func(ctx context.Context, h *storedHistory, send history.Send) error {
		return h.Document(ctx, name, send)
	}
}

// read answers from the bucket while that has the session, and otherwise from the runner. Each attempt chooses anew.
func (c *call) read(req runnerRequest, fromBucket recall) error {
	return c.retry(func() error {
		if c.session.Status.Snapshot() != nil {
			return c.readHistory(req.query.Get("turn"), func(h *storedHistory) error {
				return fromBucket(c.r.Context(), h, func(answer []byte) error {
					c.sendStored(h, answer)
					return nil
				})
			})
		}
		response, err := c.try(req, http.NoBody, true)
		if err != nil {
			return err
		}
		defer c.keepAwake()()
		return c.copyResponse(response)
	})
}

func (c *call) sendStored(h *storedHistory, answer []byte) {
	defer h.yield(c.w)()
	c.w.Header().Set("Content-Type", "application/json")
	c.w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = c.w.Write(answer) // the length shows if it was cut
}

// readHistory calls read with the history of the session's snapshot. turn is the one that the request is about, if any.
// It returns errNotReady if the answer is to come from a runner after all.
func (c *call) readHistory(turn string, read func(*storedHistory) error) error {
	h, err := c.histories.open(c.r.Context(), c.session.Namespace, c.session.Status.Snapshot())
	if err == nil {
		err = checkSnapshot(h.manifest, c.session)
	}
	if err == nil {
		err = read(h)
	}
	switch {
	case errors.Is(err, history.ErrNoTurn) && wakesFor(c.session, turn):
		if permanent := c.permanentError(); permanent != nil {
			return permanent
		}
		return errNotReady
	case errors.Is(err, history.ErrNoTurn), errors.Is(err, history.ErrNoDelegate):
		return refusal(http.StatusNotFound, "%v", err)
	case !slices.ContainsFunc(snapshotFaults, func(fault error) bool { return errors.Is(err, fault) }):
		return err
	case c.leftSnapshot():
		return errNotReady
	}
	return refusal(http.StatusServiceUnavailable, "session %q is hibernated, and its snapshot cannot be read: %v", c.session.Name, err)
}

func checkSnapshot(m *bucket.Manifest, session *v1alpha1.AgentSession) error {
	switch status := &session.Status; {
	case m.Owner != "" && m.Owner != session.Spec.Owner:
		return errOtherOwner
	// A session that adopts a snapshot has no journal of its own until it is awake.
	case status.JournalID != "" && status.JournalID != m.JournalID:
		return fmt.Errorf("%w: it has another journal", errOutdated)
	case m.JournalSeq < status.JournalSequence:
		return fmt.Errorf("%w: it ends at event %d, and status at %d", errOutdated, m.JournalSeq, status.JournalSequence)
	}
	return nil
}

// wakesFor reports whether the spec has a turn for which the session will wake. No snapshot has that turn yet.
func wakesFor(session *v1alpha1.AgentSession, turn string) bool {
	spec := &session.Spec
	wakes := !spec.Suspend && !spec.Closed || session.Status.HibernationState() == v1alpha1.HibernationWaking
	return wakes && slices.ContainsFunc(spec.Turns, func(t v1alpha1.Turn) bool { return t.Name == turn })
}

// leftSnapshot reports whether the session has woken since the call last read it, which deletes its snapshot.
// It asks the API server, because the deletion may be ahead of this replica's cache.
func (c *call) leftSnapshot() bool {
	now := &v1alpha1.AgentSession{}
	if c.Live.Get(c.r.Context(), client.ObjectKeyFromObject(c.session), now) != nil || now.UID != c.session.UID {
		return false
	}
	before, after := c.session.Status.Snapshot(), now.Status.Snapshot()
	c.session = now
	return after == nil || *after != *before
}
