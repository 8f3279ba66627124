package session

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

// chooseBinding returns the binding that the spec asks for, and the one to run on with its shape. The two are the same
// unless a turn has started on another agent. That turn keeps its agent even across the loss of its pod.
func chooseBinding(seen observation, found *findings) (asked, current *link.Binding, shape children.Shape) {
	session, spec, status := seen.session, &seen.session.Spec, &seen.session.Status
	if closed(session) {
		return nil, nil, shape
	}
	asked, problem := resolve(seen, spec.AgentRef.Name, spec.Providers, "Create it, or change spec.agentRef.")
	if problem = cmp.Or(problem, checkRevision(session, asked)); problem != nil {
		found.cannotBind(problem)
		asked = nil
	}
	current = asked
	if turn := runningTurn(status); turn != nil {
		if status.Agent != nil && turn.Agent != spec.AgentRef.Name {
			current, problem = resolve(seen, turn.Agent, status.Agent.Providers,
				fmt.Sprintf("Turn %q began on it: if that turn does not finish, create the Agent again or cancel the turn.", turn.Name))
			found.cannotBind(problem)
		}
		current = onBoundStore(current, status)
	}
	if current == nil {
		return asked, nil, shape
	}

	shape = children.ShapeOf(&seen.agents[current.Identity.Agent].Spec)
	if seen.pod != nil && boundToPod(session) && seen.pod.Annotations[children.AnnotationShape] != shape.Digest() {
		found.cannotBind(link.Problemf(v1alpha1.ReasonEphemeralStorage,
			"Agent %q needs a pod with other keys, another sandbox or other options, and an Ephemeral session's history would go with its pod. "+
				"Put the change back, or create a new session.", current.Identity.Agent))
		return asked, nil, shape
	}
	// Without the kind AgentMemory, or the right to it, only the agents that have a memory are held up.
	// They still get a pod, whose journal takes their turns.
	if err := seen.stores[current.Identity.Memory].err; err != nil && seen.pod != nil {
		found.cannotBind(link.Problemf(v1alpha1.ReasonMemoryUnavailable,
			"Agent %q has a memory, and the manager failed in %v. Apply the CRDs and the roles of the manager's release.",
			current.Identity.Agent, err))
		found.poll = true
		return asked, nil, shape
	}
	return asked, current, shape
}

func resolve(seen observation, name string, providers []string, fix string) (*link.Binding, *link.Problem) {
	agent := seen.agents[name]
	if agent == nil {
		return nil, link.Problemf(v1alpha1.ReasonAgentNotFound, "There is no Agent %q in namespace %q. %s", name, seen.session.Namespace, fix)
	}
	return binding.Resolve(agent, seen.session, providers)
}

var fullHash = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)

// checkRevision refuses a revision that has no repository to come from.
func checkRevision(session *v1alpha1.AgentSession, asked *link.Binding) *link.Problem {
	if session.Spec.Workspace.Revision == "" || session.Status.Workspace != nil || asked == nil || asked.Git != nil {
		return nil
	}
	return link.Problemf(v1alpha1.ReasonRevisionUnavailable,
		"spec.workspace.revision is set, and Agent %q has no workspace.git. Give it one, or remove the revision.", asked.Identity.Agent)
}

// revisionChanged reports whether the spec names a revision that the workspace's checkout is not of.
func revisionChanged(session *v1alpha1.AgentSession) bool {
	switch revision, have := session.Spec.Workspace.Revision, session.Status.Workspace; {
	case revision == "" || have == nil:
		return false
	case fullHash.MatchString(revision):
		return !strings.EqualFold(have.Commit, revision)
	default:
		return have.Revision != revision
	}
}

// onBoundStore returns a binding for a turn that has started, which goes on with the store that it began
// on whatever has become of the scope.
func onBoundStore(b *link.Binding, status *v1alpha1.AgentSessionStatus) *link.Binding {
	bound := memoryOf(status).Name
	if b == nil || b.Identity.Memory == "" || bound == "" || bound == b.Identity.Memory {
		return b
	}
	kept := *b
	kept.Identity.Memory = bound
	return &kept
}
