package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// Portable returns what a copy of the session should have of its spec: the agent, the choice of
// providers, the settings and as large a volume, without its commands, its claim or snapshot, its trigger or its sharedWith.
// The owner stays, to show that the original is private. Whoever makes a copy puts their own name there.
func (s *AgentSession) Portable() AgentSessionSpec {
	spec := *s.Spec.DeepCopy()
	spec.Turns, spec.Approvals, spec.BreakerReset, spec.Suspend, spec.Closed = nil, nil, "", false, false
	spec.SharedWith, spec.Trigger = nil, nil
	// The copy gets the files as they are, and its agent may have no repository.
	spec.Workspace = SessionWorkspace{}
	spec.Storage = Storage{Type: spec.Storage.Type, Size: spec.Storage.Size, HibernateAfter: spec.Storage.HibernateAfter}
	if size, err := resource.ParseQuantity(s.Status.StorageSize); err == nil &&
		(spec.Storage.Size == nil || size.Cmp(*spec.Storage.Size) > 0) {
		spec.Storage.Size = &size
	}
	return spec
}
