package v1alpha1

// Portable returns what a copy of the session should have of its spec: the agent, the choice of
// providers and the settings, without its commands or its volume.
func (s *AgentSessionSpec) Portable() AgentSessionSpec {
	spec := *s.DeepCopy()
	spec.Turns, spec.Approvals, spec.BreakerReset, spec.Suspend, spec.Closed = nil, nil, "", false, false
	spec.Storage = Storage{Type: spec.Storage.Type, Size: spec.Storage.Size}
	return spec
}
