package session

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
)

// report writes status, and only then deletes the pod or the session, so that nothing which the runner last said is lost.
func (r *reconciler) report(ctx context.Context, seen observation, want plan, done outcome) (time.Duration, error) {
	c := conclude(seen, want, done)
	if err := r.writeStatus(ctx, c); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	session := c.session
	if c.drained {
		if err := r.remove(ctx, "pod", c.pod, want.removal); err != nil {
			return 0, err
		}
		r.links.Freeze(client.ObjectKeyFromObject(session))
	}
	if c.expires() {
		// The delete is guarded by the resource version, so a turn that arrives at the last moment keeps the session.
		if err := r.removeUnchanged(ctx, "session", session, "ttlAfterIdle has passed"); err != nil {
			return 0, err
		}
	}
	return c.recheckAfter(seen), nil
}

// writeStatus writes status if it has changed, and then tells of the changes in Events.
func (r *reconciler) writeStatus(ctx context.Context, c *conclusion) error {
	fitStatus(c.session)
	notices := c.notices()

	// A longer journal alone is no transition. Nor is usage that the ledger has, while a pod means that another write will come.
	unchanged := c.session.Status
	c.session.Status.RecentUsage = r.ledger.Unfinished(c.session)
	if unchanged.PodName == "" {
		unchanged.RecentUsage = c.session.Status.RecentUsage
	}
	unchanged.JournalSequence = c.seen.stored.Status.JournalSequence
	if len(notices) == 0 && equality.Semantic.DeepEqual(unchanged, c.seen.stored.Status) {
		return nil
	}
	err := r.patchStatus(ctx, c)
	if tooLarge(err) {
		// This etcd may store less than the default, and progress matters more than text.
		fitText(c.session, 0)
		err = r.patchStatus(ctx, c)
	}
	if err != nil {
		return fmt.Errorf("writing status: %w", err)
	}
	r.count(c)
	c.logTransitions(log.FromContext(ctx))
	for _, notice := range notices {
		r.tell(c.session, notice)
	}
	return nil
}

// patchStatus never replaces a status that was not observed. A reconciliation that gives up the pod or the volume
// must have read the latest spec too. The others need not, or busy writers could keep status from ever being written.
func (r *reconciler) patchStatus(ctx context.Context, c *conclusion) error {
	after, err := json.Marshal(&c.session.Status)
	if err != nil {
		return err
	}
	guarded := func(guard string) error {
		patch := fmt.Appendf(nil, `[%s,{"op":"add","path":"/status","value":%s}]`, guard, after)
		// Only the metadata is asked back, which saves both ends the JSON of a spec that may be large.
		answer := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: c.session.Namespace, Name: c.session.Name}}
		answer.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AgentSession"))
		if err := r.client.Status().Patch(ctx, answer, client.RawPatch(types.JSONPatchType, patch)); err != nil {
			return err
		}
		c.session.Generation, c.session.ResourceVersion = answer.Generation, answer.ResourceVersion
		r.written.note(client.ObjectKeyFromObject(answer), answer.ResourceVersion, r.now())
		return nil
	}
	// The API server takes about a fifth longer to test the whole status, so that is the second attempt.
	conflict := guarded(fmt.Sprintf(`{"op":"replace","path":"/metadata/resourceVersion","value":%q}`, c.seen.stored.ResourceVersion))
	givesUp := c.plan.stop || c.plan.replace || c.plan.move == save
	if !apierrors.IsConflict(conflict) || c.seen.stored.Status.JournalID == "" || givesUp {
		return conflict
	}
	before, err := json.Marshal(&c.seen.stored.Status)
	if err != nil {
		return err
	}
	// A test that fails is answered as an invalid status is.
	if err := guarded(fmt.Sprintf(`{"op":"test","path":"/status","value":%s}`, before)); !apierrors.IsInvalid(err) {
		return err
	}
	return conflict
}

func tooLarge(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) ||
		err != nil && (strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "larger than max"))
}

// expires reports whether the session has had nothing to do for ttlAfterIdle.
func (c *conclusion) expires() bool {
	session := c.session
	idle := meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionIdle) || c.abandoned()
	// One with a memory first goes to sleep, for its flush.
	flushing := session.Status.Memory != nil && session.Status.PodName != "" && c.plan.stop && c.stall == nil
	return c.plan.expired && idle && session.Generation == c.seen.stored.Generation && !flushing && !c.plan.delivering
}

// abandoned reports whether a session has never started, is not about to, and has no turn to run.
// Such a session is not Idle, because no journal has answered its cancels.
func (c *conclusion) abandoned() bool {
	starting := c.pod != nil && c.stall == nil && !children.Ended(c.pod)
	wanted := slices.ContainsFunc(c.session.Spec.Turns, func(turn v1alpha1.Turn) bool { return !turn.Cancel })
	return c.session.Status.JournalID == "" && !starting && !wanted
}
