package stores

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/internal/protocol/link"
)

// maxEntriesBytes leaves room for the writers and the metadata below etcd's limit on an object.
const maxEntriesBytes = 768 << 10

// Batch is writes of one session to one store, which follow each other in its outbox.
type Batch struct {
	Session *v1alpha1.AgentSession
	Writes  []link.QueuedWrite
	// Done is how far the session's status says that its writes have been dealt with. It stands in for a
	// cursor that was deleted with its store, or pushed out by other writers.
	Done int64
	// Oldest is the first write of the whole outbox. The runner has heard what became of those before it.
	Oldest int64
}

// Entries returns what a session's runner is told of a store.
func Entries(session *v1alpha1.AgentSession, store *v1alpha1.AgentMemory) (entries []link.MemoryEntry) {
	if anothers(session, store) {
		return nil
	}
	for _, entry := range store.Entries {
		entries = append(entries, view(entry))
	}
	return entries
}

// anothers reports whether a store was made for a private session whose owner is not this session's.
func anothers(session *v1alpha1.AgentSession, store *v1alpha1.AgentMemory) bool {
	owner := store.Annotations[v1alpha1.AnnotationOwner]
	return owner != "" && owner != session.Spec.Owner
}

func view(entry v1alpha1.MemoryEntry) link.MemoryEntry {
	return link.MemoryEntry{Target: string(entry.Target), Content: entry.Content}
}

// apply makes the writes that the store has not had, and moves the session's cursor past them. It returns
// those of the batch that were refused, now or before.
func (b Batch) apply(store *v1alpha1.AgentMemory) (refused []int64, changed bool) {
	own := func(writer v1alpha1.MemoryWriter) bool { return writer.SessionUID == b.Session.UID }
	cursor := v1alpha1.MemoryWriter{SessionUID: b.Session.UID}
	if at := slices.IndexFunc(store.Writers, own); at >= 0 {
		cursor = *store.Writers[at].DeepCopy()
	}
	cursor.Refused = slices.DeleteFunc(cursor.Refused, func(seq int64) bool { return seq < b.Oldest })
	for _, write := range b.Writes {
		if write.Seq > max(cursor.Sequence, b.Done) {
			entry := b.entryOf(write)
			if after := link.ApplyChange(store.Entries, write.MemoryChange, view, entry); fits(store.Entries, after) {
				store.Entries = after
			} else {
				cursor.Refused = append(cursor.Refused, write.Seq)
			}
			cursor.Sequence, cursor.Time, changed = write.Seq, entry.Time, true
		}
		if slices.Contains(cursor.Refused, write.Seq) {
			refused = append(refused, write.Seq)
		}
	}
	if changed {
		writers := slices.Insert(slices.DeleteFunc(store.Writers, own), 0, cursor)
		store.Writers = writers[:min(len(writers), v1alpha1.MaxMemoryWriters)]
	}
	return refused, changed
}

func (b Batch) entryOf(write link.QueuedWrite) v1alpha1.MemoryEntry {
	entry := v1alpha1.MemoryEntry{
		ID: write.ID(string(b.Session.UID)), Target: v1alpha1.MemoryTarget(write.Target), Content: write.Content,
		Origin: write.Origin, Context: write.Context, Session: b.Session.Name,
	}
	if !write.Time.IsZero() {
		entry.Time = &metav1.Time{Time: write.Time.Truncate(time.Second)}
	}
	return entry
}

// fits lets a store that a person has filled past the hard limit shrink again.
func fits(before, after []v1alpha1.MemoryEntry) bool {
	bytes := size(after)
	return len(after) <= v1alpha1.MaxMemoryEntries && (bytes <= maxEntriesBytes || bytes <= size(before))
}

func size(entries []v1alpha1.MemoryEntry) int {
	data, _ := json.Marshal(entries) // they are strings and times
	return len(data)
}

// blank returns the store that the batch's first write creates. Only a session's own is deleted with the session.
func (b Batch) blank() *v1alpha1.AgentMemory {
	session, write := b.Session, b.Writes[0]
	store := &v1alpha1.AgentMemory{ObjectMeta: metav1.ObjectMeta{
		Namespace: session.Namespace, Name: write.Store,
		Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedByParley, v1alpha1.LabelAgent: write.Agent},
	}}
	if write.Store == binding.PrivateStore(session) {
		store.Labels[v1alpha1.LabelSession] = session.Name
		store.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(session, v1alpha1.GroupVersion.WithKind("AgentSession"))}
	}
	return store
}

// markUsers records whose a store is, also on one that a person has created. The live API shows it to those users.
func (b Batch) markUsers(store *v1alpha1.AgentMemory) {
	session, write := b.Session, b.Writes[0]
	if scope := ScopeOf(session, write.Agent, write.Store); scope != "" {
		metav1.SetMetaDataLabel(&store.ObjectMeta, v1alpha1.LabelAgent, write.Agent)
		metav1.SetMetaDataAnnotation(&store.ObjectMeta, v1alpha1.AnnotationMemoryScope, scope)
	}
	if session.Private() && write.Store == binding.PrivateStore(session) {
		metav1.SetMetaDataAnnotation(&store.ObjectMeta, v1alpha1.AnnotationOwner, session.Spec.Owner)
	}
}

// ScopeOf returns the scope that an agent's store is for, or "" if the session cannot tell. Status has it
// after the spec has moved on, as in the flush before a switch.
func ScopeOf(session *v1alpha1.AgentSession, agent, store string) string {
	for _, scope := range []string{session.Spec.MemoryScope, ptr.Deref(session.Status.Memory, v1alpha1.MemoryStatus{}).Scope} {
		if scope != "" && store == binding.ScopedStore(agent, scope) {
			return scope
		}
	}
	return ""
}
