package journal

// CopiedInto says that a user copied files into the workspace, which an export must then carry even if no tool ever ran.
type CopiedInto struct{}

func (*CopiedInto) plausible(*Event) bool { return true }

// NotingCopy returns the event that goes before a copy into the workspace. Only the first copy has one.
func (s *State) NotingCopy() []Event {
	if s.CopiedInto {
		return nil
	}
	return For("", &CopiedInto{})
}
