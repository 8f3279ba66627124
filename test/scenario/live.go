package scenario

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
)

const liveRoot = "/apis/" + live.Group + "/" + live.Version

// Context ends with the test, or when it has taken so long that it has failed.
func (c *Case) Context() context.Context {
	ctx, cancel := context.WithTimeout(c.T.Context(), *patience)
	c.T.Cleanup(cancel)
	return ctx
}

// As returns the configuration of a user who has only the rights that the test gives. "" is the administrator.
func (c *Case) As(user string) *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = user
	return config
}

// Parley returns a Go client for the test's namespace.
func (c *Case) Parley(user string) *parley.Client {
	client, err := parley.New(c.As(user), c.Namespace)
	require.NoError(c.T, err)
	return client
}

// Grant binds a ClusterRole to a user in the test's namespace, and returns that user's client once the role has taken effect.
func (c *Case) Grant(role, user string) *parley.Client {
	c.T.Helper()
	binding := &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: role + "-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}
	c.Create(binding)
	c.Until("the role to take effect", func() bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: c.Namespace, Verb: "get", Group: v1alpha1.GroupVersion.Group, Resource: "agentsessions",
			},
		}}
		require.NoError(c.T, c.Client.Create(c.T.Context(), review))
		return review.Status.Allowed
	})
	return c.Parley(user)
}

// Private creates a session that a user owns, as that user, who needs the rights for it.
func (c *Case) Private(name, agent, owner string, changes ...func(*v1alpha1.AgentSessionSpec)) *Session {
	c.T.Helper()
	object := &v1alpha1.AgentSession{
		ObjectMeta: c.Meta(name), Spec: v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: agent}, Owner: owner},
	}
	for _, change := range changes {
		change(&object.Spec)
	}
	_, err := c.Parley(owner).Create(c.Context(), object)
	require.NoError(c.T, err)
	return &Session{Case: c, Name: name}
}

// Handle returns the administrator's Go client for the session.
func (s *Session) Handle() *parley.Session { return s.Parley("").Session(s.Name) }

// AwaitLiveAPI waits until the API server passes requests on to a manager.
func (c *Case) AwaitLiveAPI() {
	c.Until("the live API", func() bool {
		code, _ := c.Fetch(c.Request(http.MethodGet, liveRoot, nil), "")
		return code == http.StatusOK
	})
}

// Request returns a request for a path of the API server, exactly as it is written.
func (c *Case) Request(method, path string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(c.Context(), method, strings.TrimSuffix(c.Config.Host, "/")+path, body)
	require.NoError(c.T, err)
	return request
}

// LivePath returns the path of one of the session's routes.
func (s *Session) LivePath(route string) string {
	return liveRoot + "/namespaces/" + s.Namespace + "/agentsessions/" + s.Name + "/" + route
}

// Open sends a request as a user. The caller closes the body.
func (c *Case) Open(request *http.Request, user string) *http.Response {
	c.T.Helper()
	client, err := rest.HTTPClientFor(c.As(user))
	require.NoError(c.T, err)
	response, err := client.Do(request)
	require.NoError(c.T, err)
	return response
}

// Fetch sends a request as a user, and returns the whole answer.
func (c *Case) Fetch(request *http.Request, user string) (code int, body string) {
	c.T.Helper()
	response := c.Open(request, user)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(c.T, err)
	return response.StatusCode, string(data)
}

// Live gets one of the session's routes as the administrator.
func (s *Session) Live(route string) (code int, body string) {
	s.T.Helper()
	return s.Fetch(s.Request(http.MethodGet, s.LivePath(route), nil), "")
}

// Events returns a part of the session's log.
func (s *Session) Events(options parley.LogOptions) (events []*live.Event) {
	s.T.Helper()
	for event, err := range s.Handle().Log(s.Context(), options) {
		require.NoError(s.T, err)
		events = append(events, event)
	}
	return events
}

// Transcript returns the conversation as "role: text", one entry for each message.
func (s *Session) Transcript() (lines []string) {
	s.T.Helper()
	for message, err := range s.Handle().History(s.Context()) {
		require.NoError(s.T, err)
		lines = append(lines, string(message.Role)+": "+message.Text)
	}
	return lines
}
