package rest

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// What someone needs to choose an Agent. It has no URL and no Secret's name.
type agent struct {
	ID resourceName `json:"id"`
	// Native, ClaudeCode, Codex or OpenCode.
	Harness     string               `json:"harness"`
	Permissions v1alpha1.Permissions `json:"permissions"`
	Workspace   bool                 `json:"workspace"`
	Providers   []provider           `json:"providers"`
	CreatedAt   time.Time            `json:"created_at"`
}

type provider struct {
	Name  string `json:"name"`
	Model string `json:"model"`
}

func agentOf(a *v1alpha1.Agent) agent {
	return agent{
		ID: a.Name, Harness: string(cmp.Or(a.Spec.Harness.Type, v1alpha1.HarnessNative)),
		Permissions: a.Spec.Permissions, Workspace: a.Spec.Workspace != nil,
		Providers: each(a.Spec.Providers, func(p *v1alpha1.Provider) provider { return provider{p.Name, p.Model} }),
		CreatedAt: a.CreationTimestamp.UTC(),
	}
}

func listAgents(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	agents, err := c.Agents(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, list[agent]{each(agents.Items, agentOf)})
}

func getAgent(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	if err := checkName("id", r.PathValue("id")); err != nil {
		return err
	}
	found, err := c.Agent(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, agentOf(found))
}

// The agent that a session has, and the provider that its next model call goes to.
type binding struct {
	SessionID string `json:"session_id"`
	AgentID   string `json:"agent_id"`
	Provider  string `json:"provider,omitempty"`
	Model     string `json:"model,omitempty"`
}

func getBinding(w http.ResponseWriter, r *http.Request, s handle) error {
	if err := requireMember(r.Context(), s); err != nil {
		return err
	}
	return replyBinding(w, r, s)
}

func replyBinding(w http.ResponseWriter, r *http.Request, s handle) error {
	found, err := s.Get(r.Context())
	if err != nil {
		return err
	}
	bound := binding{SessionID: found.Name, AgentID: agentName(found)}
	if active := found.Status.Provider; active != nil {
		bound.Provider, bound.Model = active.Name, active.Model
	}
	return exchange.Reply(w, http.StatusOK, bound)
}

// Which of the agent's providers to use, in order. None means all.
// +kubebuilder:validation:MaxItems=16
type providerChoice []resourceName

type switchRequest struct {
	AgentID   resourceName   `json:"agent_id"`
	Providers providerChoice `json:"providers,omitempty"`
}

func switchAgent(w http.ResponseWriter, r *http.Request, s handle) error {
	request, err := exchange.Decode[switchRequest](w, r)
	if err != nil {
		return err
	}
	if err := checkName("agent_id", request.AgentID); err != nil {
		return err
	}
	if err := requireMember(r.Context(), s); err != nil {
		return err
	}
	if s.async {
		if err := s.RequestSwitch(r.Context(), request.AgentID, request.Providers...); err != nil {
			return err
		}
		return replySession(w, r, s, http.StatusAccepted)
	}
	if err := s.Switch(r.Context(), request.AgentID, request.Providers...); err != nil {
		failure := exchange.Classify(err)
		// A caller who may not read Agents learns only from the stall that there is no such one.
		if stall, ok := errors.AsType[*client.StalledError](err); ok &&
			(stall.Reason == v1alpha1.ReasonAgentNotFound || stall.Reason == v1alpha1.ReasonProviderNotFound) {
			failure.Status, failure.Code = http.StatusNotFound, "not_found"
		}
		return failure
	}
	return replyBinding(w, r, s)
}
