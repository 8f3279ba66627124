package session

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
)

// marks say until when the live API needs a pod: to read, to reach the files, and to deliver a post. They are on the claim,
// because the manager has no right to write a session, and a GitOps tool would see the change.
type marks struct{ read, transfer, post deadline }

func marksOf(session *v1alpha1.AgentSession, claim *corev1.PersistentVolumeClaim) marks {
	// A mark outlasts its reader. A reader that is still there leaves a new mark once the session has stopped.
	if claim == nil || stopped(session) && !markedStopped(claim) {
		return marks{}
	}
	left := marks{post: markOf(claim, children.AnnotationPostUntil)}
	// A session that has never run has nothing to read, and starts by itself as soon as it can.
	if session.Status.JournalID == "" {
		return left
	}
	left.read, left.transfer = markOf(claim, children.AnnotationReadUntil), markOf(claim, children.AnnotationTransferUntil)
	if left.post.After(left.read.Time) {
		left.read = left.post
	}
	return left
}

func markOf(claim *corev1.PersistentVolumeClaim, annotation string) deadline {
	until, _ := time.Parse(time.RFC3339, claim.Annotations[annotation]) // the zero time if there is none
	return deadline{until}
}

func stopped(session *v1alpha1.AgentSession) bool { return session.Spec.Suspend || closed(session) }

func markedStopped(claim *corev1.PersistentVolumeClaim) bool {
	return metav1.HasAnnotation(claim.ObjectMeta, children.AnnotationReadStopped)
}

// markLives has how long each mark counts. It is renewed once a third of that has passed. A post's is short, because status
// takes over as soon as the post is accepted.
var markLives = map[string]time.Duration{
	children.AnnotationReadUntil: time.Minute, children.AnnotationTransferUntil: time.Minute, children.AnnotationPostUntil: 10 * time.Second,
}

// Wake returns the function by which the live API, in any replica, leaves its marks.
func Wake(c client.Client) func(context.Context, *v1alpha1.AgentSession, string) error {
	return func(ctx context.Context, session *v1alpha1.AgentSession, annotation string) error {
		if session.Status.HibernationState() == v1alpha1.HibernationHibernated {
			return askToWake(ctx, c, session)
		}
		var claim corev1.PersistentVolumeClaim
		if err := c.Get(ctx, types.NamespacedName{Namespace: session.Namespace, Name: children.Name(session)}, &claim); err != nil {
			return client.IgnoreNotFound(err)
		}
		if claim.Annotations[children.AnnotationSessionUID] != string(session.UID) {
			return nil
		}
		before := claim.DeepCopy()
		if phase := session.Status.Phase; !markedStopped(&claim) && (phase == v1alpha1.SessionSuspended || phase == v1alpha1.SessionClosed) {
			claim.Annotations[children.AnnotationReadStopped] = "true"
			for mark := range markLives {
				delete(claim.Annotations, mark)
			}
		}
		life := markLives[annotation]
		if time.Until(markOf(&claim, annotation).Time) > life*2/3 {
			return nil
		}
		claim.Annotations[annotation] = time.Now().Add(life).UTC().Format(time.RFC3339)
		if err := c.Patch(ctx, &claim, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("asking for the session's pod: %w", err)
		}
		return nil
	}
}

// askToWake is for a session that has no claim to mark. It is the one write of status that any replica makes.
// If the session has changed meanwhile, the caller's next try finds out what it needs.
func askToWake(ctx context.Context, c client.Client, session *v1alpha1.AgentSession) error {
	woken := session.DeepCopy()
	beginWaking(woken, woken.Status.Snapshot(), time.Now())
	meta.RemoveStatusCondition(&woken.Status.Conditions, v1alpha1.ConditionHibernated)
	err := c.Status().Patch(ctx, woken, client.MergeFromWithOptions(session, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("waking the session: %w", err)
	}
	return nil
}
