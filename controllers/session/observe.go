package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/controllers/session/stores"
	"parley.dev/parley/internal/protocol/link"
)

// observation is all that a reconciliation knows when it plans. Nothing changes it once it is made.
type observation struct {
	now   time.Time
	caPEM string
	// stored is the session as it was read, and session a copy whose status has taken in the runner's report.
	stored, session *v1alpha1.AgentSession
	// pod is nil unless the session has one of its own. claim is nil if none has the session's name.
	pod   *corev1.Pod
	claim *corev1.PersistentVolumeClaim
	// packer is nil unless a pod is there to copy the volume to the bucket.
	packer *corev1.Pod
	// hasSlot is true while this manager has admitted the session to a save.
	hasBucket, hasSlot bool
	// report is the runner's latest, or nil. summary is its journal, or nil if status may not follow that.
	report  *link.Observed
	summary *link.Summary
	// agents has those that exist of the Agents that the spec and status name.
	agents map[string]*v1alpha1.Agent
	// stores has the AgentMemories that a runner may be told of, and receipt what became of its outbox.
	stores  map[string]storeContents
	receipt receipt
	// budgets has all of the namespace, each with its answer to the runner. The runner is told of every one, because
	// during a switch only it knows which agent is making a call.
	budgets []link.Budget
	findings
}

// storeContents has an error if the manager lacks the kind AgentMemory, or the right to it.
type storeContents struct {
	entries []link.MemoryEntry
	err     error
}

// left is how much remains of a period. It is negative once the period is over.
func (o observation) left(start time.Time, period time.Duration) time.Duration {
	return start.Add(period).Sub(o.now)
}

func (o observation) stalledFor() time.Duration {
	if stall := stallOf(&o.stored.Status); stall != nil {
		return o.now.Sub(stall.LastTransitionTime.Time)
	}
	return 0
}

// pollInterval is short while someone is likely to be fixing the cause, and grows with the stall's age.
func (o observation) pollInterval() time.Duration {
	return min(max(o.stalledFor()/20, 2*time.Second), 30*time.Second)
}

// observe makes one kind of write: it stores the report's memory writes, because the plan depends on which are left.
func (r *reconciler) observe(ctx context.Context, stored *v1alpha1.AgentSession, caPEM string) (seen observation, err error) {
	session := stored.DeepCopy()
	seen = observation{now: r.now(), caPEM: caPEM, stored: stored, session: session, hasBucket: r.mover.Bucket != nil}
	seen.hasSlot = r.mover.HasSlot(client.ObjectKeyFromObject(session))
	if needsClaim(session) {
		// The session may have been given a claim by a reconciliation that never wrote its status.
		if session.Status.ClaimName, err = r.allocator.Held(ctx, session); err != nil {
			return seen, err
		}
	}
	if seen.pod, err = r.findPod(ctx, session); err != nil {
		return seen, fmt.Errorf("reading the pod: %w", err)
	}

	if seen.pod != nil && children.IsPacker(seen.pod) {
		seen.pod, seen.packer = nil, seen.pod
	}
	if seen.pod != nil {
		seen.report = r.links.Last(client.ObjectKeyFromObject(session), seen.pod.UID)
	}
	seen.summary, seen.stall = journalToFollow(stored, seen.report)
	if seen.summary != nil {
		absorb(&session.Status, seen.summary)
		calls := link.MeasuresAfter(seen.summary.Measures, stored.Status.JournalSequence)
		session.Status.RecentUsage = ledger.Accrue(session.Status.RecentUsage, calls, seen.now)
		seen.receipt = r.storeWrites(ctx, session, seen.summary)
		session.Status.Memory = seen.receipt.status
		seen.recheckIn(seen.receipt.retry)
	}
	tidyTurns(session)
	markAnswered(session, &stored.Status, seen.now)

	// Only the session's own journal can give back a grant.
	followed := seen.report
	if seen.summary == nil {
		followed = nil
	}
	if seen.budgets, err = r.budgets.Exchange(ctx, client.ObjectKeyFromObject(session), session.UID, followed); err != nil {
		return seen, err
	}
	if seen.claim, err = r.findClaim(ctx, session); err != nil {
		return seen, fmt.Errorf("reading the claim: %w", err)
	}
	if seen.agents, err = r.findAgents(ctx, session); err != nil {
		return seen, err
	}
	// Only a runner needs the stores. A new session may get one at once, from a pool.
	if (seen.pod != nil || needsClaim(session)) && stored.Status.Phase != v1alpha1.SessionClosed {
		seen.stores, err = r.readStores(ctx, session, seen.agents)
	}
	return seen, err
}

// pointerTo is a pointer to a Kubernetes object.
type pointerTo[T any] interface {
	*T
	client.Object
}

// find returns nil for an object that none of the readers has. It asks them in order.
func find[T any, Object pointerTo[T]](ctx context.Context, namespace, name string, readers ...client.Reader) (Object, error) {
	for _, reader := range readers {
		object := Object(new(T))
		if err := reader.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name}, object); err == nil {
			return object, nil
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return nil, nil
}

// readers returns the cache, and then the API server if the object is expected.
func (r *reconciler) readers(expected bool) []client.Reader {
	if expected {
		return []client.Reader{r.client, r.live}
	}
	return []client.Reader{r.client}
}

func (r *reconciler) findPod(ctx context.Context, session *v1alpha1.AgentSession) (*corev1.Pod, error) {
	if inBucket(&session.Status) {
		return nil, nil
	}
	pod, err := find[corev1.Pod](ctx, session.Namespace, children.Name(session), r.readers(session.Status.PodName != "")...)
	if pod != nil && r.inherited.pending(client.ObjectKeyFromObject(session), pod.ResourceVersion, r.now()) {
		return nil, errCacheBehind
	}
	if pod == nil || metav1.IsControlledBy(pod, session) {
		return pod, err
	}
	if !pooled(pod) {
		return nil, nil
	}
	// A pool's pod is the session's as soon as the session has taken its claim.
	claim, err := find[corev1.PersistentVolumeClaim](ctx, pod.Namespace, pod.Name, r.live)
	if claim == nil || claim.Annotations[children.AnnotationSessionUID] != string(session.UID) {
		return nil, err
	}
	return pod, nil
}

func pooled(child client.Object) bool { return child.GetLabels()[v1alpha1.LabelPool] != "" }

func (r *reconciler) findClaim(ctx context.Context, session *v1alpha1.AgentSession) (*corev1.PersistentVolumeClaim, error) {
	if ephemeral(session) || session.Status.HibernationState() == v1alpha1.HibernationHibernated {
		return nil, nil
	}
	claim, err := find[corev1.PersistentVolumeClaim](ctx, session.Namespace, children.Name(session), r.readers(claimMustExist(session))...)
	if claim != nil && pooled(claim) {
		// The cache may not show yet that the session has taken it.
		return find[corev1.PersistentVolumeClaim](ctx, claim.Namespace, claim.Name, r.live)
	}
	return claim, err
}

func (r *reconciler) findAgents(ctx context.Context, session *v1alpha1.AgentSession) (map[string]*v1alpha1.Agent, error) {
	names := agentsOf(session)
	if turn := runningTurn(&session.Status); turn != nil {
		names = append(names, turn.Agent)
	}
	slices.Sort(names)
	agents := map[string]*v1alpha1.Agent{}
	for _, name := range slices.Compact(names) {
		agent, err := find[v1alpha1.Agent](ctx, session.Namespace, name, r.client)
		if err != nil {
			return nil, fmt.Errorf("reading Agent %q: %w", name, err)
		}
		if agent != nil {
			agents[name] = agent
		}
	}
	return agents, nil
}

// readStores reads the store that the journal is bound to, and those that the session would have with each agent.
func (r *reconciler) readStores(
	ctx context.Context, session *v1alpha1.AgentSession, agents map[string]*v1alpha1.Agent,
) (map[string]storeContents, error) {
	names := []string{memoryOf(&session.Status).Name}
	for _, agent := range agents {
		names = append(names, binding.Store(agent, session))
	}
	found := map[string]storeContents{}
	for _, name := range names {
		if _, done := found[name]; done || name == "" {
			continue
		}
		switch store, err := r.stores.Read(ctx, types.NamespacedName{Namespace: session.Namespace, Name: name}); {
		case err == nil:
			found[name] = storeContents{entries: stores.Entries(session, store)}
		case meta.IsNoMatchError(err) || apierrors.IsForbidden(err):
			found[name] = storeContents{err: err}
		default:
			return nil, err
		}
	}
	return found, nil
}
