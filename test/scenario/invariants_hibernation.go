package scenario

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
)

// nextStates has the states of hibernation that may follow each.
var nextStates = map[v1alpha1.HibernationState][]v1alpha1.HibernationState{
	"":                             {v1alpha1.HibernationSaving},
	v1alpha1.HibernationSaving:     {v1alpha1.HibernationReleasing, v1alpha1.HibernationAwake},
	v1alpha1.HibernationReleasing:  {v1alpha1.HibernationHibernated, v1alpha1.HibernationWaking},
	v1alpha1.HibernationHibernated: {v1alpha1.HibernationWaking},
	v1alpha1.HibernationWaking:     {v1alpha1.HibernationAwake, v1alpha1.HibernationReleasing},
	v1alpha1.HibernationAwake:      {""},
}

func (r *rules) hibernation(status *v1alpha1.AgentSessionStatus) {
	state, inBucket := status.HibernationState(), status.Snapshot() != nil
	hibernated := state == v1alpha1.HibernationHibernated
	r.must(inBucket == (state == v1alpha1.HibernationReleasing || hibernated || state == v1alpha1.HibernationWaking),
		"a snapshot is set exactly in Releasing, Hibernated and Waking")
	r.must(implies(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionHibernated), inBucket), "Hibernated means a snapshot")
	r.must(implies(state == v1alpha1.HibernationSaving, status.PodName == ""), "a session that is being saved has no pod of its own")
	r.must(implies(hibernated, status.ClaimName == "" && status.PodName == ""), "a hibernated session has no claim and no pod")
	r.must(implies(hibernated, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionHibernated)),
		"a hibernated session has the condition")
	for _, turn := range status.Turns {
		r.must(implies(inBucket, turn.Phase.Finished()), "no turn is unfinished while a snapshot has the session")
		r.must(implies(hibernated, turn.Output == "" && turn.StructuredOutput == nil && len(turn.Files)+len(turn.Warnings) == 0),
			"a hibernated session's turn has no output, file or warning")
	}
}

func (r *rules) hibernationStep(before, after *v1alpha1.AgentSession) {
	from, to := before.Status.HibernationState(), after.Status.HibernationState()
	adopts := after.Spec.Storage.ExistingSnapshot != "" && before.Status.JournalID == "" && from == "" && after.Status.Snapshot() != nil
	r.must(from == to || adopts || slices.Contains(nextStates[from], to),
		fmt.Sprintf("the states of hibernation come in order (%q to %q)", from, to))
	if was, is := before.Status.Snapshot(), after.Status.Snapshot(); was != nil && is != nil {
		copied := was.Session != after.UID && is.Session == after.UID && was.ID == is.ID && was.Bytes == is.Bytes
		r.must(*was == *is || copied, "a snapshot is never replaced by another")
		r.must(before.Status.JournalSequence == after.Status.JournalSequence, "the journal stands still while a snapshot has it")
	}
}
