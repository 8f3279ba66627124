package liveapi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/internal/memoryscope"
)

// A page of memories ends once it has this much content, or this many memories have been considered.
const (
	maxMemoryPageBytes = 1 << 20
	maxMemoryPageItems = 256
)

// writeBackoff outlasts a burst of writes by the sessions that share a memory.
var writeBackoff = wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 12}

// memoryCall is one authorized request for the memories of a namespace.
type memoryCall struct {
	*Server
	w         http.ResponseWriter
	r         *http.Request
	caller    user.Info
	namespace string
	// ownStores has the Agent of each memory that the caller's own name would give.
	ownStores map[string]string
}

func (s *Server) handleMemories(w http.ResponseWriter, r *http.Request, caller user.Info, route memoryRoute) error {
	if err := s.guard.authorize(r, caller, route.verb, "memories", route.subresource); err != nil {
		return err
	}
	m := &memoryCall{Server: s, w: w, r: r, caller: caller, namespace: r.PathValue("namespace"), ownStores: map[string]string{}}
	agents, err := m.listMetadata("AgentList")
	if err != nil {
		return err
	}
	for i := range agents {
		m.ownStores[binding.ScopedStore(agents[i].Name, memoryscope.Of(caller.GetName()))] = agents[i].Name
	}
	return route.serve(m)
}

func (m *memoryCall) listMetadata(kind string) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	err := m.Live.List(m.r.Context(), &list, client.InNamespace(m.namespace))
	return list.Items, unserved(err, m.namespace)
}

// describe returns a memory without its entries, or nil unless the caller may use it.
func (m *memoryCall) describe(ctx context.Context, store *metav1.ObjectMeta) (*api.Memory, error) {
	agent, scope := store.Labels[v1alpha1.LabelAgent], store.Annotations[v1alpha1.AnnotationMemoryScope]
	switch {
	case store.Annotations[v1alpha1.AnnotationOwner] == m.caller.GetName():
		return &api.Memory{Name: store.Name, Agent: agent, Session: store.Labels[v1alpha1.LabelSession]}, nil
	// A memory that a person has created may have no label and no annotation.
	case m.ownStores[store.Name] != "":
		return &api.Memory{Name: store.Name, Agent: m.ownStores[store.Name], Scope: memoryscope.Of(m.caller.GetName())}, nil
	// Sessions find a memory by its name, so an annotation counts only if it gives that name.
	case scope == "" || store.Name != binding.ScopedStore(agent, scope):
		return nil, nil
	}
	if allowed, err := m.guard.mayUseScope(ctx, m.caller, m.namespace, scope); !allowed {
		return nil, err
	}
	return &api.Memory{Name: store.Name, Agent: agent, Scope: scope}, nil
}

func (m *memoryCall) list() error {
	stores, err := m.listMetadata("AgentMemoryList")
	if err != nil {
		return err
	}
	after := m.r.URL.Query().Get("after")
	stores = slices.DeleteFunc(stores, func(store metav1.PartialObjectMetadata) bool { return store.Name <= after })
	slices.SortFunc(stores, func(a, b metav1.PartialObjectMetadata) int { return strings.Compare(a.Name, b.Name) })
	page, size := &api.Memories{Items: []api.Memory{}}, 0
	for i := range stores {
		if size >= maxMemoryPageBytes || i == maxMemoryPageItems {
			page.Next = stores[i-1].Name
			break
		}
		memory, err := m.read(&stores[i].ObjectMeta)
		if err != nil {
			return err
		}
		if memory == nil || len(memory.Entries) == 0 {
			continue
		}
		page.Items = append(page.Items, *memory)
		for _, entry := range memory.Entries {
			size += len(entry.Content)
		}
	}
	write(m.w, http.StatusOK, page)
	return nil
}

// read returns nil unless the caller may use the memory, and it still exists.
func (m *memoryCall) read(listed *metav1.ObjectMeta) (*api.Memory, error) {
	memory, err := m.describe(m.r.Context(), listed)
	if memory == nil {
		return nil, err
	}
	var store v1alpha1.AgentMemory
	if err := m.Live.Get(m.r.Context(), client.ObjectKey{Namespace: m.namespace, Name: listed.Name}, &store); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	for _, entry := range store.Entries {
		shown := api.MemoryEntry{ID: entryID(entry), Target: string(entry.Target), Content: entry.Content, Session: entry.Session}
		if entry.Time != nil {
			shown.Time = entry.Time.UTC()
		}
		memory.Entries = append(memory.Entries, shown)
	}
	return memory, nil
}

func entryID(entry v1alpha1.MemoryEntry) string {
	if entry.ID != "" {
		return entry.ID
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(string(entry.Target)+"\n"+entry.Content)))
}

// deleteEntry keeps the record of writers, so a session that repeats its outbox cannot bring the entry back.
func (m *memoryCall) deleteEntry() error {
	ctx, id := m.r.Context(), m.r.URL.Query().Get("id")
	key := client.ObjectKey{Namespace: m.namespace, Name: m.r.PathValue("name")}
	if id == "" {
		return refusal(http.StatusBadRequest, "id must name the entry to delete, as the list of memories gives it")
	}
	err := retry.RetryOnConflict(writeBackoff, func() error {
		var store v1alpha1.AgentMemory
		if err := m.Live.Get(ctx, key, &store); client.IgnoreNotFound(err) != nil {
			return err
		}
		memory, err := m.describe(ctx, &store.ObjectMeta)
		if err != nil {
			return err
		}
		// Another person's memory gets the same answer as none, or its name would tell whether a scope is in use.
		if memory == nil {
			return refusal(http.StatusNotFound, "there is no memory %q that user %q may use", key.Name, m.caller.GetName())
		}
		before := len(store.Entries)
		store.Entries = slices.DeleteFunc(store.Entries, func(entry v1alpha1.MemoryEntry) bool { return entryID(entry) == id })
		if len(store.Entries) == before {
			return refusal(http.StatusNotFound, "memory %q has no entry %.80q", key.Name, id)
		}
		return m.Writer.Update(ctx, &store)
	})
	if err == nil {
		write(m.w, http.StatusOK, &metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusSuccess})
	}
	return err
}
