package rest

import (
	"context"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/sse"
)

// privateTextTimeout is how long a read of one session waits for the live API.
const privateTextTimeout = 10 * time.Second

type createRequest struct {
	AgentID resourceName `json:"agent_id"`
	// Lower-case letters, digits, '-' and '.'. By default it is made from the agent's.
	// +kubebuilder:validation:MaxLength=63
	ID          string               `json:"id,omitempty"`
	Providers   providerChoice       `json:"providers,omitempty"`
	Permissions v1alpha1.Permissions `json:"permissions,omitempty"`
	// With true the session belongs to its namespace, and with false it is private to the caller. By default it is private,
	// unless the gateway was started with --shared.
	Shared *bool `json:"shared,omitempty"`
	// Whose memory the session shares, and with "" nobody's. By default a private session has the caller's, and a shared one none.
	// +kubebuilder:validation:MaxLength=253
	MemoryScope *string `json:"memory_scope,omitempty"`
	// The branch, tag or commit to check out of the agent's repository.
	Revision string `json:"revision,omitempty"`
	// How long the session keeps its pod with nothing to do, from 1s to 87600h. By default it is from the agent's
	// sessionDefaults, or else 15m.
	// +kubebuilder:example="15m"
	IdleTimeout string `json:"idle_timeout,omitempty"`
	// Delete the session when it has had nothing to do for this long, from 1s to 87600h, or "never". By default it is
	// from the agent's sessionDefaults, or else never.
	// +kubebuilder:example="720h"
	TTLAfterIdle string `json:"ttl_after_idle,omitempty"`
	// The size of the session's volume, from 16Mi to 64Ti. By default it is from the agent's sessionDefaults, or else 1Gi.
	// +kubebuilder:example="10Gi"
	StorageSize string `json:"storage_size,omitempty"`
	// How long the session sleeps before it moves to the manager's bucket, from 0s to 87600h. By default it is from the agent's
	// sessionDefaults, or else 24h.
	// +kubebuilder:example="72h"
	HibernateAfter string `json:"hibernate_after,omitempty"`
	// The UID of a deleted session that was hibernated, whose history and files this one starts with.
	// +kubebuilder:validation:MaxLength=36
	ExistingSnapshot string `json:"existing_snapshot,omitempty"`
	// Kubernetes labels for the session. parley.dev/* and app.kubernetes.io/managed-by are reserved.
	// +kubebuilder:validation:MaxProperties=64
	Labels map[string]string `json:"labels,omitempty"`
}

// spec leaves most checks to the API server, which has the rules.
func (q *createRequest) spec(ctx context.Context, c *client.Client, shared bool) (spec v1alpha1.AgentSessionSpec, err error) {
	spec = v1alpha1.AgentSessionSpec{
		AgentRef: v1alpha1.AgentRef{Name: q.AgentID}, Providers: q.Providers,
		Permissions: q.Permissions, Workspace: v1alpha1.SessionWorkspace{Revision: q.Revision},
	}
	if err := checkName("agent_id", q.AgentID); err != nil {
		return spec, err
	}
	if spec.IdleTimeout, err = parseOptional("idle_timeout", q.IdleTimeout, client.ParseIdleTimeout); err != nil {
		return spec, err
	}
	if spec.TTLAfterIdle, err = parseOptional("ttl_after_idle", q.TTLAfterIdle, client.ParseTTL); err != nil {
		return spec, err
	}
	if spec.Storage.Size, err = parseOptional("storage_size", q.StorageSize, client.ParseStorageSize); err != nil {
		return spec, err
	}
	if spec.Storage.HibernateAfter, err = parseOptional("hibernate_after", q.HibernateAfter, client.ParseHibernateAfter); err != nil {
		return spec, err
	}
	snapshot, err := parseOptional("existing_snapshot", q.ExistingSnapshot, client.ParseExistingSnapshot)
	if err != nil {
		return spec, err
	}
	spec.Storage.ExistingSnapshot = ptr.Deref(snapshot, "")
	if !shared {
		if err := c.CheckPrivate(ctx, q.ID); err != nil {
			return spec, exchange.CannotBePrivate(err, `To do without, send "shared": true, or start the gateway with --shared`)
		}
		if spec.Owner, err = c.WhoAmI(ctx); err != nil {
			return spec, err
		}
		if spec.MemoryScope, err = c.OwnMemoryScope(ctx); err != nil {
			return spec, err
		}
	}
	spec.MemoryScope = ptr.Deref(q.MemoryScope, spec.MemoryScope)
	return spec, nil
}

// parseOptional returns nil for no text.
func parseOptional[T any](param, text string, parse func(string) (*T, error)) (*T, error) {
	if text == "" {
		return nil, nil
	}
	value, err := parse(text)
	if err != nil {
		return nil, exchange.Invalid(param, "%s %s, not %.40q", param, err, text)
	}
	return value, nil
}

func (d defaults) createSession(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	key, err := idempotencyKey(r)
	if err != nil {
		return err
	}
	request, err := exchange.Decode[createRequest](w, r)
	if err != nil {
		return err
	}
	if err := checkSessionName(request.ID); err != nil {
		return err
	}
	if err := client.CheckLabels(request.Labels); err != nil {
		return exchange.Invalid("labels", "%s", err)
	}
	spec, err := request.spec(r.Context(), c, ptr.Deref(request.Shared, d.shared))
	if err != nil {
		return err
	}
	wanted := &v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Name: request.ID, Labels: request.Labels}, Spec: spec}
	s, err := createOnce(r.Context(), c, wanted, key)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/sessions/"+s.Name())
	return replySession(w, r, handle{Session: s, client: c}, http.StatusCreated)
}

func replySession(w http.ResponseWriter, r *http.Request, s handle, status int) error {
	found, err := s.Get(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, status, sessionOf(found))
}

func getSession(w http.ResponseWriter, r *http.Request, s handle) error {
	found, err := s.Get(r.Context())
	if err != nil {
		return err
	}
	switch member, err := s.client.IsMember(r.Context(), found); {
	case err != nil:
		return err
	case !member:
		approver, err := s.MayApprove(r.Context())
		if err != nil {
			return err
		}
		return exchange.Reply(w, http.StatusOK, lockedSessionOf(found, approver))
	}
	document := sessionOf(found)
	if found.Private() {
		document.addPrivateText(r.Context(), s)
	}
	return exchange.Reply(w, http.StatusOK, document)
}

// addPrivateText reads from the live API what a private session's status withholds. If that fails, the document keeps what
// status has, so that a session can be looked at while the live API is away.
func (d *session) addPrivateText(ctx context.Context, s handle) {
	ctx, cancel := context.WithTimeout(ctx, privateTextTimeout)
	defer cancel()
	if d.Stalled != nil {
		if whole, _ := s.Stall(ctx); whole != nil {
			d.Stalled = &stall{whole.Reason, whole.Message}
		}
	}
	// A read of the calls would give a suspended session a pod.
	if len(d.PendingApprovals) > 0 && !d.Suspended {
		if calls, err := pendingCalls(ctx, s); err == nil {
			d.PendingApprovals = calls
		}
	}
}

// A session that was deleted.
type deletion struct {
	ID resourceName `json:"id"`
}

func deleteSession(w http.ResponseWriter, r *http.Request, s handle) error {
	if err := s.Delete(r.Context()); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// command makes a route of a method of a session.
func command(do func(*client.Session, context.Context) error) sessionRoute {
	return func(w http.ResponseWriter, r *http.Request, s handle) error {
		if _, err := exchange.Decode[emptyBody](w, r); err != nil {
			return err
		}
		if err := requireMember(r.Context(), s); err != nil {
			return err
		}
		status, err := commandStatus(do(s.Session, r.Context()))
		if err != nil {
			return err
		}
		return replySession(w, r, s, status)
	}
}

func listSessions(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	watch, err := flag(r, "watch")
	if err != nil {
		return err
	}
	access, err := c.Access(r.Context(), "")
	if err != nil {
		return err
	}
	// With no name, this asks about all of the namespace's sessions.
	approver, err := c.Session("").MayApprove(r.Context())
	if err != nil {
		return err
	}
	show := func(s *v1alpha1.AgentSession) visibleSession {
		if access.Admits(s) {
			return sessionOf(s)
		}
		return lockedSessionOf(s, approver)
	}
	if watch {
		return streaming(w, r, func(out *sse.Stream) error { return watchSessions(r.Context(), out, c, show) })
	}
	sessions, err := c.Sessions(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, list[visibleSession]{each(sessions.Items, show)})
}

func watchSessions(ctx context.Context, out *sse.Stream, c *client.Client, show func(*v1alpha1.AgentSession) visibleSession) error {
	for change, err := range c.WatchSessions(ctx) {
		switch {
		case err != nil:
		case change.All != nil:
			err = sse.SendJSON(out, "", "sessions", list[visibleSession]{each(change.All.Items, show)})
		case change.Changed != nil:
			err = sse.SendJSON(out, "", "session", show(change.Changed))
		default:
			err = sse.SendJSON(out, "", "deleted", deletion{change.Deleted.Name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
