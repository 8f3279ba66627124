package session

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/link"
)

// Everyone in a namespace can read a session's status and its Events. For a private session, this file lists what may
// appear there. Whatever it does not list is withheld, so a new field or message is private until it is added here.
//
// The manager deletes a private session whose ttlAfterIdle has passed, which takes this right:
// +kubebuilder:rbac:groups=parley.dev,resources=agentsessions,verbs=administer

const (
	seeTheLog             = "The session is private, so the details are only in its log: see kubectl parley logs."
	withheldProviderError = "The call failed. " + seeTheLog
)

// publicStatus returns the part of a private session's status that anyone may read. The messages of its conditions were
// made from public parts.
func publicStatus(whole *v1alpha1.AgentSessionStatus) v1alpha1.AgentSessionStatus {
	status := v1alpha1.AgentSessionStatus{
		ObservedGeneration: whole.ObservedGeneration, Phase: whole.Phase, Conditions: whole.Conditions,
		PodName: whole.PodName, ClaimName: whole.ClaimName, StorageSize: whole.StorageSize, RetentionPolicy: whole.RetentionPolicy,
		JournalID: whole.JournalID, JournalSequence: whole.JournalSequence, AsleepSince: whole.AsleepSince, Hibernation: whole.Hibernation,
		Agent: whole.Agent, Workspace: whole.Workspace, Memory: whole.Memory, Provider: whole.Provider, Breaker: whole.Breaker,
		Usage: whole.Usage, RecentUsage: whole.RecentUsage, TurnCount: whole.TurnCount, LastActivityAt: whole.LastActivityAt,
	}
	for _, provider := range whole.Providers {
		status.Providers = append(status.Providers, v1alpha1.ProviderStatus{
			Name: provider.Name, CooldownUntil: provider.CooldownUntil, LastError: publicProviderError(provider.LastError),
		})
	}
	for _, call := range whole.PendingApprovals {
		status.PendingApprovals = append(status.PendingApprovals, v1alpha1.PendingApproval{
			ID: call.ID, Turn: call.Turn, Tool: call.Tool, InputTruncated: true, Deadline: call.Deadline, Answered: call.Answered,
		})
	}
	for i := range whole.Turns {
		status.Turns = append(status.Turns, publicTurn(&whole.Turns[i]))
	}
	return status
}

func publicTurn(whole *v1alpha1.TurnStatus) v1alpha1.TurnStatus {
	turn := v1alpha1.TurnStatus{
		Name: whole.Name, By: whole.By, Posted: whole.Posted, Phase: whole.Phase, Joined: whole.Joined, StopReason: whole.StopReason,
		Agent: whole.Agent, Provider: whole.Provider, Usage: whole.Usage, StartedAt: whole.StartedAt, FinishedAt: whole.FinishedAt,
		CallerDeadline: whole.CallerDeadline,
	}
	switch whole.StopReason {
	case "", v1alpha1.StopDone:
	case v1alpha1.StopCancelled, v1alpha1.StopBudgetExceeded:
		// Parley words these itself, from names and numbers.
		turn.Message, turn.MessageTruncated = whole.Message, whole.MessageTruncated && whole.Message == ""
	default:
		turn.Message = seeTheLog
	}
	return turn
}

// publicProviderError withholds the error's text, because a provider may quote the request.
func publicProviderError(lastError string) string {
	if lastError == "" {
		return ""
	}
	return withheldProviderError
}

// publicChain returns the state of the providers as the session's conditions may describe it.
func publicChain(session *v1alpha1.AgentSession, chain link.Chain) link.Chain {
	if !session.Private() {
		return chain
	}
	chain.Providers = slices.Clone(chain.Providers)
	for i := range chain.Providers {
		chain.Providers[i].LastError = publicProviderError(chain.Providers[i].LastError)
	}
	return chain
}

// publicProblem returns a runner's problem, which may be nil, as the session's conditions may show it.
func publicProblem(session *v1alpha1.AgentSession, problem *link.Problem) *link.Problem {
	if problem == nil || !session.Private() || problem.Public() {
		return problem
	}
	return link.Problemf(problem.Reason, "The session is private, and the cause may quote it. Those with access can read it with "+
		"kubectl get --raw /apis/live.parley.dev/v1alpha1/namespaces/%s/agentsessions/%s/stall", session.Namespace, session.Name)
}

// publicPod returns the pod as the session's conditions may describe it. A program that fails writes its own termination message.
func publicPod(session *v1alpha1.AgentSession, pod *corev1.Pod) *corev1.Pod {
	if !session.Private() {
		return pod
	}
	public := *pod
	public.Status = *pod.Status.DeepCopy()
	for _, container := range public.Status.ContainerStatuses {
		for _, ended := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
			if ended != nil && ended.Reason != "StartError" && ended.Reason != "ContainerCannotRun" {
				ended.Message = ""
			}
		}
	}
	return &public
}

// publicStoreError says why a write to an AgentMemory failed. A validator or a policy that refuses an entry may quote it.
func publicStoreError(session *v1alpha1.AgentSession, err error) string {
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok && session.Private() {
		return fmt.Sprintf("the API server refused the write (%d %s). Check the manager's role, and the quotas and the admission "+
			"policies that cover AgentMemories", refused.ErrStatus.Code, refused.ErrStatus.Reason)
	}
	return clip.Ellipsis(err.Error(), maxNoteBytes)
}

// publicNotices are the reasons for which a runner's notice is made only of names and numbers.
var publicNotices = []string{
	"AgentBound", "AgentSwitched", "ModelSwitched", "ProviderRestored", "BreakerOpened", "BreakerReset", "CheckedOut",
	"TurnSteered", "TurnResumed", "TurnCompleted", "TurnCancelled", "ContextCompacted", "MemoryFull", "BudgetWait",
}

// publicNotice returns a runner's notice as an Event may show it.
func publicNotice(session *v1alpha1.AgentSession, notice link.Notice) link.Notice {
	if !session.Private() || slices.Contains(publicNotices, notice.Reason) {
		return notice
	}
	return link.Notice{
		Seq: notice.Seq, Warning: notice.Warning, Reason: notice.Reason, Message: fmt.Sprintf("This is event %d. %s", notice.Seq, seeTheLog),
	}
}
