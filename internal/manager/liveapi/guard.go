package liveapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

const (
	// authenticationConfigMap is where the API server publishes how it identifies a caller.
	authenticationConfigMap = "extension-apiserver-authentication"
	// allowCacheTTL is how long a right that was taken away may still be honoured.
	allowCacheTTL = 10 * time.Second
)

// guard trusts a caller's identity only if the request has the API server's front-proxy certificate.
type guard struct {
	authenticator authenticator.Request
	authorizer    authorizer.Authorizer
}

func newGuard(ctx context.Context, cluster kubernetes.Interface) (*guard, error) {
	ca, err := dynamiccertificates.NewDynamicCAFromConfigMapController("front-proxy",
		metav1.NamespaceSystem, authenticationConfigMap, "requestheader-client-ca-file", cluster)
	if err != nil {
		return nil, err
	}
	headers := headerrequest.NewRequestHeaderAuthRequestController(authenticationConfigMap, metav1.NamespaceSystem, cluster,
		"requestheader-username-headers", "requestheader-uid-headers", "requestheader-group-headers",
		"requestheader-extra-headers-prefix", "requestheader-allowed-names")
	// Until these have read the ConfigMap, every caller is refused.
	go ca.Run(ctx, 1)
	go headers.Run(ctx, 1)

	g := &guard{}
	g.authenticator, _, err = authenticatorfactory.DelegatingAuthenticatorConfig{
		RequestHeaderConfig: &authenticatorfactory.RequestHeaderConfig{
			CAContentProvider:   ca,
			UsernameHeaders:     headerrequest.StringSliceProviderFunc(headers.UsernameHeaders),
			UIDHeaders:          headerrequest.StringSliceProviderFunc(headers.UIDHeaders),
			GroupHeaders:        headerrequest.StringSliceProviderFunc(headers.GroupHeaders),
			ExtraHeaderPrefixes: headerrequest.StringSliceProviderFunc(headers.ExtraHeaderPrefixes),
			AllowedClientNames:  headerrequest.StringSliceProviderFunc(headers.AllowedClientNames),
		}}.New()
	if err != nil {
		return nil, err
	}
	g.authorizer, err = authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: cluster.AuthorizationV1(), AllowCacheTTL: allowCacheTTL,
		WebhookRetryBackoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 1.5, Steps: 3},
	}.New()
	return g, err
}

func (g *guard) authenticate(r *http.Request) (user.Info, error) {
	response, known, _ := g.authenticator.AuthenticateRequest(r) // an unauthenticated caller is not told the cause
	if !known || response.User.GetName() == user.Anonymous {
		return nil, refusal(http.StatusUnauthorized, "the live API takes only known callers, through the API server")
	}
	return response.User, nil
}

// authorize asks for one subresource of the session in the request's path.
func (g *guard) authorize(r *http.Request, caller user.Info, subresource string) error {
	verb := "get"
	if r.Method == http.MethodPost {
		verb = "create"
	}
	request := authorizer.AttributesRecord{
		User: caller, Verb: verb, ResourceRequest: true, APIGroup: api.Group, APIVersion: api.Version,
		Namespace: r.PathValue("namespace"), Resource: "agentsessions", Name: r.PathValue("name"), Subresource: subresource,
	}
	switch decision, _, err := g.authorizer.Authorize(r.Context(), request); {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return fmt.Errorf("checking the caller's rights: %w", err)
	}
	return refusal(http.StatusForbidden, "user %q may not %s agentsessions/%s of session %q, in the API group %s and the namespace %q",
		caller.GetName(), verb, subresource, request.Name, api.Group, request.Namespace)
}

// authorizeApproval asks for the right that admission asks of a decision in the spec.
func (g *guard) authorizeApproval(ctx context.Context, caller user.Info, session *v1alpha1.AgentSession) error {
	switch decision, _, err := g.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: caller, Verb: "approve", ResourceRequest: true, APIGroup: v1alpha1.GroupVersion.Group,
		Namespace: session.Namespace, Resource: "agentsessions", Name: session.Name,
	}); {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return fmt.Errorf("checking the caller's rights: %w", err)
	}
	return refusal(http.StatusForbidden, `user %q may not decide on the tool calls of this session: that takes the verb "approve" on `+
		"agentsessions.parley.dev, which the role parley-approver has", caller.GetName())
}
