// Package rest is the gateway's own routes. Its documents are in snake_case, and those of the live API
// pass through it as they are.
//
// The OpenAPI document's schemas are generated from the types here, so their comments are written for API users.
// Their markers only describe limits, which the routes or the API server enforce.
package rest

import (
	"net/http"
	"regexp"
	"strconv"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// defaults are the gateway's settings for new sessions.
type defaults struct {
	shared bool
}

// Routes returns the operations. With shared, a new session has no owner unless its request asks for one.
func Routes(shared bool) []exchange.Route {
	d := defaults{shared}
	return []exchange.Route{
		{Pattern: "GET /v1/me", Serve: d.me},
		{Pattern: "GET /v1/agents", Serve: listAgents},
		{Pattern: "GET /v1/agents/{id}", Serve: getAgent},
		{Pattern: "GET /v1/usage", Serve: listUsage},
		{Pattern: "GET /v1/budgets", Serve: listBudgets},
		{Pattern: "GET /v1/triggers", Serve: listTriggers},
		ofTrigger("GET", "", getTrigger),
		ofTrigger("GET", "/rights", getTriggerRights),
		ofTrigger("GET", "/runs", listRuns),
		ofTrigger("POST", "/runs", startRun),
		ofTrigger("GET", "/runs/{run}", getRun),
		{Pattern: "GET /v1/sessions", Serve: listSessions},
		{Pattern: "POST /v1/sessions", Serve: d.createSession},
		ofSession("GET", "", getSession),
		ofSession("DELETE", "", deleteSession),
		ofSession("POST", "/suspend", mayWait(command((*client.Session).Suspend))),
		ofSession("POST", "/resume", mayWait(command((*client.Session).Resume))),
		ofSession("POST", "/close", mayWait(command((*client.Session).Close))),
		ofSession("POST", "/reset-breaker", mayWait(command((*client.Session).ResetBreaker))),
		ofSession("POST", "/share", share),
		ofSession("GET", "/agent", getBinding),
		ofSession("POST", "/switch-agent", mayWait(switchAgent)),
		ofSession("POST", "/withdraw-switch", command((*client.Session).WithdrawSwitch)),
		ofSession("POST", "/turns", mayWait(sendTurn)),
		ofSession("POST", "/withdraw-turn", mayWait(withdrawTurn)),
		ofSession("GET", "/turns/{turn}", getTurn),
		ofSession("POST", "/turns/{turn}/cancel", mayWait(cancelTurn)),
		ofSession("POST", "/cancel", mayWait(cancelAll)),
		ofSession("GET", "/approvals", listApprovals),
		ofSession("POST", "/approvals/{approval}", mayWait(decide)),
		ofSession("GET", "/events", events),
		ofSession("GET", "/transcript", transcript),
		ofSession("GET", "/summary", summary),
		ofSession("GET", "/files", files),
		ofSession("GET", "/files/{path...}", files),
		withMaxBody(maxCopyBytes, ofSession("POST", "/files", copyIn)),
		withMaxBody(maxCopyBytes, ofSession("POST", "/files/{path...}", copyIn)),
		withMaxBody(live.MaxAttachmentBytes, ofSession("POST", "/attachments", attach)),
		ofSession("GET", "/attachments/{digest}", getAttachment),
		ofSession("GET", "/rights", getRights),
	}
}

func withMaxBody(limit int64, route exchange.Route) exchange.Route {
	route.MaxBody = limit
	return route
}

// handle is the session in a request's path, and the caller's client.
type handle struct {
	*client.Session
	client *client.Client
	// async is true if the caller has asked not to be kept waiting.
	async bool
}

// sessionRoute is a route below one session.
type sessionRoute func(w http.ResponseWriter, r *http.Request, s handle) error

func ofSession(method, below string, serve sessionRoute) exchange.Route {
	pattern := method + " /v1/sessions/{id}" + below
	return exchange.Route{Pattern: pattern, Serve: func(w http.ResponseWriter, r *http.Request, c *client.Client) error {
		if err := checkPathNames(r); err != nil {
			return err
		}
		return serve(w, r, handle{Session: c.Session(r.PathValue("id")), client: c})
	}}
}

func checkPathNames(r *http.Request) error {
	for _, param := range []string{"id", "turn", "approval", "run"} {
		if name := r.PathValue(param); name != "" {
			if err := checkName(param, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// The name of an agent, a provider, a session, a turn, an approval, a trigger or a run.
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$`
type resourceName = string

// namePattern is wide enough for every kind of name. It only keeps each to one part of the API server's path.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$`)

func checkName(param, name string) error {
	if name == "" {
		return exchange.Invalid(param, "%s is required", param)
	} else if !namePattern.MatchString(name) {
		return exchange.Invalid(param, "%s must be a name of up to 63 letters, digits, '-', '_' and '.', not %.80q", param, name)
	}
	return nil
}

// list is an answer of many documents.
type list[T any] struct {
	Data []T `json:"data"`
}

// each converts a slice. The result is never null in JSON.
func each[From, To any](items []From, convert func(*From) To) []To {
	converted := make([]To, len(items))
	for i := range items {
		converted[i] = convert(&items[i])
	}
	return converted
}

// emptyBody is the body of a request that takes no parameters.
type emptyBody struct{}

func flag(r *http.Request, param string) (bool, error) {
	text := r.URL.Query().Get(param)
	if text != "" && text != "true" && text != "false" {
		return false, exchange.Invalid(param, "%s must be true or false, not %.40q", param, text)
	}
	return text == "true", nil
}

// number is 0 for no text.
func number(param, text string, least, most int64) (int64, error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, exchange.Invalid(param, "%s must be a whole number from %d to %d, not %.40q", param, least, most, text)
	}
	return n, nil
}

// The user that the API server takes the caller for, and the namespace of the request.
type caller struct {
	User      string `json:"user"`
	Namespace string `json:"namespace"`
	// The gateway was started with --shared, so a new session has no owner unless its request asks for one.
	SharedByDefault bool `json:"shared_by_default,omitempty"`
}

func (d defaults) me(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	user, err := c.WhoAmI(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, caller{user, c.Namespace(), d.shared})
}
