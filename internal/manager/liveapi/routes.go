package liveapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

const (
	groupVersion = api.Group + "/" + api.Version
	// The API server cuts a request after a minute, unless its subresource is log or proxy.
	shortTimeout = 45 * time.Second
	longTimeout  = 5 * time.Minute
)

// route is one path below a session. Each has a subresource of its own for RBAC, even below proxy.
type route struct {
	method, path, subresource string
	serve                     func(*call) error
	audience                  audience
}

var routes = []route{
	{http.MethodGet, "log", "log", (*call).log, members},
	{http.MethodGet, "transcript", "transcript", (*call).transcript, members},
	{http.MethodGet, "summary", "summary", (*call).summary, members},
	{http.MethodGet, "turns/{turn}", "turns", (*call).turn, members},
	{http.MethodPost, "turns", "turns", (*call).postTurn, members},
	{http.MethodPost, "turns/results", "turns", (*call).postResults, members},
	{http.MethodPost, "approvals", "approvals", (*call).postDecision, membersAndApprovers},
	{http.MethodGet, "approvals", "approvals", (*call).pendingCalls, membersAndApprovers},
	{http.MethodGet, "stall", "stall", (*call).explainStall, members},
	{http.MethodGet, "files", "files", (*call).files, members},
	{http.MethodGet, "files/{path...}", "files", (*call).files, members},
	{http.MethodGet, "proxy/files", "files", (*call).files, members},
	{http.MethodGet, "proxy/files/{path...}", "files", (*call).files, members},
	{http.MethodGet, "proxy/export", "export", (*call).export, members},
	{http.MethodPost, "proxy/import", "import", (*call).importArchive, members},
	{http.MethodPost, "proxy/attachments", "attachments", (*call).attach, members},
	{http.MethodGet, "proxy/attachments/{digest}", "attachments", (*call).attachment, members},
	{http.MethodPost, "proxy/upload", "upload", (*call).copyIn, members},
	{http.MethodPost, "proxy/upload/{path...}", "upload", (*call).copyIn, members},
}

// SessionRoutes returns each route below a session, as a method and a pattern.
func SessionRoutes() []string {
	listed := []string{http.MethodPost + " " + digestKeyPath}
	for _, route := range routes {
		listed = append(listed, route.method+" "+route.path)
	}
	slices.Sort(listed)
	return listed
}

// memoryRoute is one path below a namespace, for the resource memories.
type memoryRoute struct {
	method, path, verb, subresource string
	serve                           func(*memoryCall) error
}

var memoryRoutes = []memoryRoute{
	{http.MethodGet, "memories", "list", "", (*memoryCall).list},
	{http.MethodDelete, "memories/{name}/entries", "delete", "entries", (*memoryCall).deleteEntry},
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/"+groupVersion, func(w http.ResponseWriter, _ *http.Request) { write(w, http.StatusOK, discovery()) })
	add := func(method, below string, serve func(http.ResponseWriter, *http.Request, user.Info) error) {
		pattern := fmt.Sprintf("%s /apis/%s/namespaces/{namespace}/%s", method, groupVersion, below)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			caller, _ := request.UserFrom(r.Context())
			fail(w, serve(w, r, caller))
		})
	}
	for _, route := range routes {
		add(route.method, "agentsessions/{name}/"+route.path, func(w http.ResponseWriter, r *http.Request, caller user.Info) error {
			return s.handle(w, r, caller, route)
		})
	}
	for _, route := range memoryRoutes {
		add(route.method, route.path, func(w http.ResponseWriter, r *http.Request, caller user.Info) error {
			return s.handleMemories(w, r, caller, route)
		})
	}
	add(http.MethodPost, "agentsessions/{name}/"+digestKeyPath, s.serveDigestKey)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, refusal(http.StatusNotFound, "the live API has no %s of this path. Below a session it has %s. "+
			"Below a namespace it has GET memories and DELETE memories/{name}/entries", r.Method, strings.Join(SessionRoutes(), ", ")))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// What a model wrote must never run in a browser, as a page of the API server.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		caller, err := s.guard.authenticate(r)
		if err == nil && r.URL.Path != "/" && path.Clean(r.URL.Path) != strings.TrimSuffix(r.URL.Path, "/") {
			err = refusal(http.StatusBadRequest, `a path may have no ".", ".." or empty part`)
		}
		if err != nil {
			fail(w, err)
			return
		}
		mux.ServeHTTP(w, r.WithContext(request.WithUser(r.Context(), caller)))
	})
}

// handle is the only way to a session, so no route can leave out a check.
func (s *Server) handle(w http.ResponseWriter, r *http.Request, caller user.Info, route route) error {
	verb := "get"
	if route.method == http.MethodPost {
		verb = "create"
	}
	if err := s.guard.authorize(r, caller, verb, "agentsessions", route.subresource); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(r.Context())
	defer end(nil)
	c := &call{Server: s, w: w, r: r.WithContext(ctx), caller: caller, session: &v1alpha1.AgentSession{}, timeout: shortTimeout}
	if route.path == "log" || strings.HasPrefix(route.path, "proxy/") {
		c.timeout = longTimeout
	}
	// This bypasses the cache, so that an answer is never behind a status that the caller has seen, or a share that was withdrawn.
	key := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	if err := s.Live.Get(ctx, key, c.session); err != nil {
		return unserved(err, key.Namespace)
	}
	if err := s.guard.authorizeAccess(ctx, caller, c.session, route.audience); err != nil {
		return err
	}
	if c.session.Private() && c.session.Spec.Owner != caller.GetName() {
		go c.watchAccess(ctx, c.session, route.audience, end)
	}
	return c.explain(route.serve(c))
}

// unserved explains an error that is due to the manager's own rights.
func unserved(err error, namespace string) error {
	if apierrors.IsForbidden(err) {
		return refusal(http.StatusNotFound, "Parley does not serve the namespace %q", namespace)
	}
	return err
}

// discovery lists only subresources, so that kubectl never takes "agentsessions" to mean this group.
func discovery() *metav1.APIResourceList {
	list := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}, GroupVersion: groupVersion}
	for _, name := range []string{"approvals", "files", "log", "proxy", "stall", "summary", "transcript", "turns"} {
		verbs := metav1.Verbs{"get"}
		if name == "approvals" || name == "proxy" || name == "turns" {
			verbs = append(verbs, "create")
		}
		list.APIResources = append(list.APIResources,
			metav1.APIResource{Name: "agentsessions/" + name, Namespaced: true, Kind: "AgentSession", Verbs: verbs})
	}
	return list
}

func refusal(code int, format string, args ...any) error {
	err := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	err.ErrStatus.Message, err.ErrStatus.Details = fmt.Sprintf(format, args...), nil
	return err
}

func statusOf(err error) *metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.ErrStatus
	status.Kind, status.APIVersion = "Status", "v1"
	return &status
}

func fail(w http.ResponseWriter, err error) {
	if err != nil {
		status := statusOf(err)
		write(w, int(status.Code), status)
	}
}

// document is an answer that the manager makes itself.
type document interface {
	metav1.Status | metav1.APIResourceList | api.Receipt | api.PendingCalls | api.Stall | api.Memories
}

func write[T document](w http.ResponseWriter, code int, body *T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
