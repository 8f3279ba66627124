package liveapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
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
}

var routes = []route{
	{http.MethodGet, "log", "log", (*call).log},
	{http.MethodGet, "transcript", "transcript", (*call).transcript},
	{http.MethodGet, "summary", "summary", (*call).summary},
	{http.MethodGet, "turns/{turn}", "turns", (*call).turn},
	{http.MethodPost, "turns", "turns", (*call).postTurn},
	{http.MethodPost, "approvals", "approvals", (*call).postDecision},
	{http.MethodGet, "files", "files", (*call).files},
	{http.MethodGet, "files/{path...}", "files", (*call).files},
	{http.MethodGet, "proxy/files", "files", (*call).files},
	{http.MethodGet, "proxy/files/{path...}", "files", (*call).files},
	{http.MethodGet, "proxy/export", "export", (*call).export},
	{http.MethodPost, "proxy/import", "import", (*call).importArchive},
	{http.MethodPost, "proxy/attachments", "attachments", (*call).attach},
	{http.MethodGet, "proxy/attachments/{digest}", "attachments", (*call).attachment},
	{http.MethodPost, "proxy/upload", "upload", (*call).copyIn},
	{http.MethodPost, "proxy/upload/{path...}", "upload", (*call).copyIn},
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/"+groupVersion, func(w http.ResponseWriter, _ *http.Request) { write(w, http.StatusOK, discovery()) })
	for _, route := range routes {
		pattern := fmt.Sprintf("%s /apis/%s/namespaces/{namespace}/agentsessions/{name}/%s", route.method, groupVersion, route.path)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			caller, _ := request.UserFrom(r.Context())
			fail(w, s.handle(w, r, caller, route))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, refusal(http.StatusNotFound, "the live API has no %s of this path. Below a session it has log, transcript, summary, "+
			"turns/TURN, files/PATH, proxy/files/PATH, proxy/export and proxy/attachments/DIGEST, "+
			"and a POST to turns, approvals, proxy/import, proxy/attachments or proxy/upload/PATH", r.Method))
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

func (s *Server) handle(w http.ResponseWriter, r *http.Request, caller user.Info, route route) error {
	if err := s.guard.authorize(r, caller, route.subresource); err != nil {
		return err
	}
	ctx, done := context.WithCancel(r.Context())
	defer done()
	c := &call{Server: s, w: w, r: r.WithContext(ctx), caller: caller, session: &v1alpha1.AgentSession{}, timeout: shortTimeout}
	if route.path == "log" || strings.HasPrefix(route.path, "proxy/") {
		c.timeout = longTimeout
	}
	// This bypasses the cache, so that an answer is never behind a status that the caller has seen.
	if err := s.Live.Get(ctx, types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")},
		c.session); apierrors.IsForbidden(err) {
		return refusal(http.StatusNotFound, "Parley does not serve the namespace %q", r.PathValue("namespace"))
	} else if err != nil {
		return err
	}
	return route.serve(c)
}

// discovery lists only subresources, so that kubectl never takes "agentsessions" to mean this group.
func discovery() *metav1.APIResourceList {
	list := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}, GroupVersion: groupVersion}
	for _, name := range []string{"approvals", "files", "log", "proxy", "summary", "transcript", "turns"} {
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

func write[T metav1.Status | metav1.APIResourceList | api.Receipt](w http.ResponseWriter, code int, body *T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
