package tool

import (
	"fmt"
	"slices"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/tools/autoapprove"
)

// Class is what a tool can do, as far as permissions care. Only ClassRead and ClassWrite are ever
// granted by name, so a tool of any other class, or of none, is held to the rules of the shell.
type Class string

// The classes of the built-in tools.
const (
	ClassRead    Class = "Read"
	ClassWrite   Class = "Write"
	ClassExecute Class = "Execute"
)

// Rule is what happens to a call. Where two rules apply, the lower value wins.
type Rule int

// The values of Rule.
const (
	Denied Rule = iota
	MustAsk
	Allowed
)

func ruleFor(p link.Permissions, class Class) Rule {
	switch {
	case p == link.Full, p == "":
		return Allowed
	case p == link.ReadOnly && class == ClassRead, p == link.Ask && class == ClassRead:
		return Allowed
	case p == link.Edit && (class == ClassRead || class == ClassWrite):
		return Allowed
	case p == link.Ask:
		return MustAsk
	}
	return Denied
}

// Gate decides on every tool call, from what the Agent grants and what the session narrows that to.
type Gate struct {
	Agent   link.ToolPolicy
	Session link.Permissions
	// Child is true for the calls of a delegate, and ReadOnly for those of one that may only read.
	Child, ReadOnly bool
}

// Subject is a tool as the gate sees it.
type Subject struct {
	// Names holds the tool's name, and then that of any tool that it stands for. A rule against one of
	// them holds for all, and only the last can be allowed, so that an alias is no way round a rule.
	Names []string
	Class Class
	// ParentOnly keeps the tool from delegates.
	ParentOnly bool
	// ByCaller is true for a tool that the turn's caller runs. A rule about catalog.CallerTools holds for it too.
	ByCaller bool
}

// Verdict is the gate's answer. Why is set for a denial.
type Verdict struct {
	Rule Rule
	Why  string
}

// Permits reports whether the permissions leave any tool of a class a way to run.
func (g Gate) Permits(class Class) bool {
	return min(ruleFor(g.Agent.Permissions, class), ruleFor(g.Session, class)) != Denied
}

// Mode returns the effective level of the Agent's and the session's permissions. Edit combined with Ask gives Ask.
func (g Gate) Mode() link.Permissions {
	switch write := min(ruleFor(g.Agent.Permissions, ClassWrite), ruleFor(g.Session, ClassWrite)); {
	case write == Denied:
		return link.ReadOnly
	case write == MustAsk:
		return link.Ask
	case !g.Permits(ClassExecute):
		return link.Edit
	}
	return link.Full
}

// Judge returns the verdict for any call to a tool.
func (g Gate) Judge(subject Subject) Verdict {
	inGroup := func(list []string) bool { return subject.ByCaller && slices.Contains(list, catalog.CallerTools) }
	in := func(list []string) bool {
		return inGroup(list) || slices.ContainsFunc(subject.Names, func(name string) bool { return slices.Contains(list, name) })
	}
	granted, narrowed := ruleFor(g.Agent.Permissions, subject.Class), ruleFor(g.Session, subject.Class)
	switch {
	case in(g.Agent.Disabled):
		return Verdict{Denied, "it is in the agent's tools.disabled"}
	case len(g.Agent.Allowed) > 0 && !slices.Contains(g.Agent.Allowed, subject.Names[len(subject.Names)-1]) && !inGroup(g.Agent.Allowed):
		return Verdict{Denied, "it is not in the agent's tools.allowed"}
	case granted == Denied:
		return Verdict{Denied, fmt.Sprintf("the agent's permissions are %s", g.Agent.Permissions)}
	case narrowed == Denied:
		return Verdict{Denied, fmt.Sprintf("the session's permissions are %s", g.Session)}
	case g.Child && subject.ParentOnly:
		return Verdict{Denied, "a delegate may not use it"}
	case g.ReadOnly && subject.Class != ClassRead:
		return Verdict{Denied, "the subtask is read-only"}
	case in(g.Agent.AlwaysAsk):
		return Verdict{Rule: MustAsk}
	}
	return Verdict{Rule: min(granted, narrowed)}
}

// JudgeCommand returns the verdict for one call to bash, or to an alias of it. tools.autoApprove answers for bash, but not
// for an alias that tools.alwaysAsk names.
func (g Gate) JudgeCommand(subject Subject, line autoapprove.Line) Verdict {
	verdict, aliases := g.Judge(subject), subject.Names[:len(subject.Names)-1]
	singledOut := slices.ContainsFunc(aliases, func(name string) bool { return slices.Contains(g.Agent.AlwaysAsk, name) })
	if verdict.Rule == MustAsk && !singledOut && autoapprove.Allows(g.Agent.AutoApprove, line) {
		return Verdict{Rule: Allowed}
	}
	return verdict
}
