package liveapi

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

// authorize asks for a right in the live API's group, on the object in the request's path.
func (g *guard) authorize(r *http.Request, caller user.Info, verb, resource, subresource string) error {
	request := authorizer.AttributesRecord{
		User: caller, Verb: verb, ResourceRequest: true, APIGroup: api.Group, APIVersion: api.Version,
		Namespace: r.PathValue("namespace"), Resource: resource, Name: r.PathValue("name"), Subresource: subresource,
	}
	if allowed, err := g.allows(r.Context(), request); allowed || err != nil {
		return err
	}
	what := path.Join(resource, subresource)
	if resource == "agentsessions" {
		what += fmt.Sprintf(" of session %q", request.Name)
	}
	return refusal(http.StatusForbidden, "user %q may not %s %s, in the API group %s and the namespace %q",
		caller.GetName(), verb, what, api.Group, request.Namespace)
}

// holds asks for a right in the group of Parley's kinds.
func (g *guard) holds(ctx context.Context, caller user.Info, verb, resource string, object types.NamespacedName) (bool, error) {
	return g.allows(ctx, authorizer.AttributesRecord{
		User: caller, Verb: verb, ResourceRequest: true, APIGroup: v1alpha1.GroupVersion.Group,
		Namespace: object.Namespace, Resource: resource, Name: object.Name,
	})
}

func (g *guard) allows(ctx context.Context, request authorizer.AttributesRecord) (bool, error) {
	decision, _, err := g.authorizer.Authorize(ctx, request)
	if decision != authorizer.DecisionAllow && err != nil {
		return false, fmt.Errorf("checking the caller's rights: %w", err)
	}
	return decision == authorizer.DecisionAllow, nil
}
