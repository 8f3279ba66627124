package journal

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness/delegation"
)

// Nobody vouches for an imported journal. The checks here refuse what would refill a budget, or what a session's
// status could not hold. Every body must have one, so a new event does not compile until its check has been considered.

func (e *Event) plausible() bool {
	return optionalName(e.Turn) && optionalName(e.Thread) && e.Time.Year() >= 2000 && e.Body.plausible(e)
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`)

func validName(text string) bool    { return len(text) <= 63 && namePattern.MatchString(text) }
func validAuthor(text string) bool  { return utf8.RuneCountInString(text) <= 512 }
func optionalName(text string) bool { return text == "" || validName(text) }

func plausibleSpend(provider string, u conversation.Usage) bool {
	counts := []int64{u.Input, u.CachedInput, u.CacheWrite, u.Output, u.ModelCalls, u.ToolCalls}
	return optionalName(provider) && slices.Min(counts) >= 0 && slices.Max(counts) < 1<<40 &&
		!u.Cost.IsNegative() && u.Cost.NumDigits() < 40 && max(u.Cost.Exponent(), -u.Cost.Exponent()) < 20
}

// plausibleTotal leaves room for all that the session may yet spend or be granted. A total that the API server refused
// would keep the session's usage from the ledger, and the status of every budget that it asks from being written.
func plausibleTotal(u conversation.Usage) bool {
	return max(u.Tokens(), u.CachedInput, u.CacheWrite, u.ModelCalls, u.ToolCalls) < 1<<50 && u.Cost.LessThan(decimal.New(1, 24))
}

func (b *TurnJoined) plausible(*Event) bool     { return validName(b.Turn) && optionalName(b.Agent) }
func (b *TurnStarted) plausible(*Event) bool    { return optionalName(b.Agent) }
func (b *TurnFinished) plausible(*Event) bool   { return b.Reason.Known() }
func (b *Replied) plausible(*Event) bool        { return plausibleSpend(b.Provider, b.Usage) }
func (b *ReplyDiscarded) plausible(*Event) bool { return plausibleSpend(b.Provider, b.Usage) }
func (b *Spent) plausible(*Event) bool          { return plausibleSpend(b.Provider, b.Usage) }
func (b *ApprovalRequested) plausible(*Event) bool {
	return validName(b.ID) && b.Deadline.Year() >= 2000
}
func (b *ApprovalDecided) plausible(*Event) bool {
	return validName(b.ID) && (b.By != "" || !b.Allowed)
}
func (b *Alert) plausible(*Event) bool { return validName(b.Reason) }
func (b *DelegateFinished) plausible(e *Event) bool {
	return e.Thread != "" && validName(string(b.Reason))
}

func (b *TurnAccepted) plausible(e *Event) bool {
	return e.Turn != "" && validAuthor(b.By) && len(b.Digest) <= conversation.PromptDigestLength && plausibleAttachments(b.Attachments)
}

func (b *Steered) plausible(e *Event) bool {
	return validName(b.Turn) && e.Thread == "" && plausibleAttachments(b.Attachments) && allDescribed(b.Attachments)
}

// A tool names its files as it likes, and may return any number.
func (b *ToolFinished) plausible(*Event) bool {
	return allDescribed(b.Attachments) && !slices.ContainsFunc(b.Attachments, implausibleFile)
}

// plausibleAttachments holds a turn's files to what the API takes.
func plausibleAttachments(files []conversation.Attachment) bool {
	return len(files) <= live.MaxAttachments && !slices.ContainsFunc(files, func(file conversation.Attachment) bool {
		return implausibleFile(file) || !attachmentName.MatchString(file.Name)
	})
}

var attachmentName = regexp.MustCompile(`^[^/\x00-\x1f\x7f]{1,255}$`)

// implausibleFile leaves the type and the sizes to the importer, which compares them with the archive's bytes.
func implausibleFile(file conversation.Attachment) bool {
	escapes := file.Name == "." || file.Name == ".." || strings.ContainsAny(file.Name, "/\x00")
	bare := conversation.Attachment{FileRef: file.FileRef}
	return escapes || len(file.Name) > live.MaxPathBytes || !conversation.ValidDigest(file.Digest) ||
		file.Pages < 0 || file.Pages > conversation.MaxPages || !file.Described() && file != bare
}

func allDescribed(files []conversation.Attachment) bool {
	return !slices.ContainsFunc(files, func(file conversation.Attachment) bool { return !file.Described() })
}

// plausibleStart keeps from the model a file that nothing was checked of. Only a turn that never ran may have one.
func plausibleStart(before *State, e *Event) bool {
	_, starts := e.Body.(*TurnStarted)
	return !starts || allDescribed(before.Turn(e.Turn).Attachments)
}

func (b *FilesChanged) plausible(*Event) bool {
	return !slices.ContainsFunc(b.Files, func(file live.FileChange) bool {
		return file.Path == "" || !slices.Contains([]string{"Created", "Modified", "Deleted"}, file.Change)
	})
}

func (b *HarnessState) plausible(e *Event) bool {
	return (b.Session == "" || IsSessionID(b.Session)) && b.Through < e.Seq
}

func (b *DelegationStarted) plausible(*Event) bool {
	return !slices.ContainsFunc(b.Subtasks, func(s delegation.Subtask) bool { return !validName(s.ID) || !optionalName(s.Label) })
}

// No value of these bodies does harm, or none outlasts the Attached that follows an import.

func (*Attached) plausible(*Event) bool           { return true }
func (*Bound) plausible(*Event) bool              { return true }
func (*ChainChanged) plausible(*Event) bool       { return true }
func (*BreakerReset) plausible(*Event) bool       { return true }
func (*TurnPaused) plausible(*Event) bool         { return true }
func (*TurnResumed) plausible(*Event) bool        { return true }
func (*TextDelta) plausible(*Event) bool          { return true }
func (*ReasoningDelta) plausible(*Event) bool     { return true }
func (*ToolDelta) plausible(*Event) bool          { return true }
func (*Guidance) plausible(*Event) bool           { return true }
func (*ToolStarted) plausible(*Event) bool        { return true }
func (*Snipped) plausible(*Event) bool            { return true }
func (*Warning) plausible(*Event) bool            { return true }
func (*Summarized) plausible(*Event) bool         { return true }
func (*OutputChecked) plausible(*Event) bool      { return true }
func (*PluginsLoaded) plausible(*Event) bool      { return true }
func (*Compacted) plausible(*Event) bool          { return true }
func (*DelegateStarted) plausible(*Event) bool    { return true }
func (*DelegationFinished) plausible(*Event) bool { return true }
func (*MemoryWritten) plausible(*Event) bool      { return true }
func (*MemoryStored) plausible(*Event) bool       { return true }
func (*MemoryDelivered) plausible(*Event) bool    { return true }
func (*MemoryFlushed) plausible(*Event) bool      { return true }
func (*ModelCallStarted) plausible(*Event) bool   { return true }
func (*ReductionUndone) plausible(*Event) bool    { return true }
func (*PluginNote) plausible(*Event) bool         { return true }

// plausibleJoin keeps joins from forming a chain, whose last turn nothing would end. That turn would then run in the
// importing session, with whatever approvals the archive claims for it.
func plausibleJoin(steer, running *Turn) bool {
	return !steer.Started() && running != nil && running.Started() && running.Joined == ""
}
