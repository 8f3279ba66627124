package link

import (
	"fmt"
	"slices"
)

// Problem is what stops a runner. Its message gives the cause and the fix.
type Problem struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// The reasons of a Problem, which are among those of the API's Stalled condition.
const (
	KeyMissing             = "KeyMissing"
	KeyInvalid             = "KeyInvalid"
	ToolNotFound           = "ToolNotFound"
	PluginInvalid          = "PluginInvalid"
	SkillInvalid           = "SkillInvalid"
	CloneFailed            = "CloneFailed"
	SetupFailed            = "SetupFailed"
	ContainerFailed        = "ContainerFailed"
	HarnessInstallFailed   = "HarnessInstallFailed"
	CapabilityUnsupported  = "CapabilityUnsupported"
	ConfinementUnavailable = "ConfinementUnavailable"
	JournalLost            = "JournalLost"
	JournalCorrupt         = "JournalCorrupt"
	JournalTooNew          = "JournalTooNew"
	JournalUnavailable     = "JournalUnavailable"
)

// The reasons of Observed.Progress, which are among those of the API's Ready condition.
const (
	Preparing = "Starting"
	Cloning   = "Cloning"
	SettingUp = "SettingUp"
)

// LostAdvice ends the message of every JournalLost.
const LostAdvice = "Nothing runs, because finished turns would run again. Restore the volume, or create a new session."

// VolumeFullAdvice is what a turn and the session say when the volume is full. Sizes are rounded, so that
// the advice does not change with every write.
func VolumeFullAdvice(use VolumeUse) string {
	mebibytes := func(bytes int64) int64 { return (bytes + 1<<19) >> 20 }
	sizes := fmt.Sprintf("the workspace and other files take %d MiB, and the journal %d MiB", mebibytes(use.Files), mebibytes(use.Journal))
	const deleteFiles = "Send a turn that deletes files, or raise spec.storage.size."
	switch {
	case use == VolumeUse{}:
		return "The session's volume is full. " + deleteFiles
	case use.Journal > use.Files:
		return "The session's volume is full: " + sizes + ". The journal is the conversation, and only grows. " +
			"Raise spec.storage.size, or go on in a new session."
	}
	return "The session's volume is full: " + sizes + ". " + deleteFiles
}

// Problemf returns a Problem.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// OfBinding reports whether the problem is with what an Agent refers to, and so with the binding.
func (p *Problem) OfBinding() bool {
	return slices.Contains([]string{
		KeyMissing, KeyInvalid, ToolNotFound, PluginInvalid, SkillInvalid, CloneFailed, HarnessInstallFailed, CapabilityUnsupported,
		ConfinementUnavailable, SetupFailed,
	}, p.Reason)
}

// Public reports whether a runner makes the message only of the Agent's spec and of numbers. Any other may quote the workspace
// or the journal, so no resource may show it for a private session.
func (p *Problem) Public() bool {
	return slices.Contains([]string{
		KeyMissing, KeyInvalid, ToolNotFound, CapabilityUnsupported, HarnessInstallFailed, JournalLost, JournalTooNew,
		Preparing, Cloning, SettingUp,
	}, p.Reason)
}

func (p *Problem) Error() string { return p.Message }

// CheckJournal returns a *Problem unless a journal is the one that a session has recorded, and at
// least as long.
func CheckJournal(wantID string, wantSeq int64, id string, seq int64) error {
	switch {
	case wantID == "":
		return nil
	case id != wantID:
		return Problemf(JournalLost, "The volume holds journal %s, not the session's %s. %s", id, wantID, LostAdvice)
	case seq < wantSeq:
		return Problemf(JournalLost, "The journal has %d events, but had at least %d. %s", seq, wantSeq, LostAdvice)
	}
	return nil
}
