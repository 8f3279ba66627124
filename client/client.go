// Package client is the Go client of Parley. It writes to a session's spec, follows its status, and
// reads its log and files through the live API. It needs nothing but a Kubernetes configuration.
//
// Any number of clients may write to one session at once. Each adds its own entries by server-side
// apply, sends them again if another writer drops them, and removes them when they have finished.
//
// A session with an owner is private. The same methods work on it, and post its text to the live API.
package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/v1alpha1"
)

const (
	// DefaultStallPatience is a new client's StallPatience.
	DefaultStallPatience = 20 * time.Second
	// cleanUpTime is the timeout for undoing a write after the caller's context has ended.
	cleanUpTime = 10 * time.Second
	// writeGrace is how long a write that may have to be undone continues after the caller's context has ended.
	writeGrace = 3 * time.Second
)

// Client works with the Agents and sessions of one namespace. It is safe for concurrent use.
type Client struct {
	// StallPatience is how long a wait tolerates a stalled session before it returns a *StalledError. A cause that is
	// often temporary, such as a pod that waits for a node, gets thirty times as long.
	StallPatience time.Duration

	namespace string
	rest      *rest.RESTClient
	http      *http.Client
	server    *url.URL

	// user is the caller's name, once it has been looked up. nameWithheld is true if it cannot be given as an author.
	user         atomic.Pointer[string]
	nameWithheld atomic.Bool
}

// codecs is shared, so that a server can afford a client for each request.
var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	metav1.AddToGroupVersion(scheme, metav1.Unversioned)
	return serializer.NewCodecFactory(scheme).WithoutConversion()
})

// New returns a client for a namespace. Contexts bound its calls: the configuration's Timeout would cut
// every stream, and is not used. Clients whose configurations have the same Transport share its connections.
func New(config *rest.Config, namespace string) (*Client, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath, config.Timeout, config.QPS = &v1alpha1.GroupVersion, "/apis", 0, cmp.Or(config.QPS, -1)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer, config.UserAgent = codecs(), cmp.Or(config.UserAgent, "parley-client")

	c := &Client{StallPatience: DefaultStallPatience, namespace: cmp.Or(namespace, metav1.NamespaceDefault)}
	var err error
	if c.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, fmt.Errorf("finding the API server: %w", err)
	}
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("configuring the connection: %w", err)
	}
	c.rest, err = rest.RESTClientForConfigAndClient(config, c.http)
	return c, err
}

// Namespace is the namespace that the client works in.
func (c *Client) Namespace() string { return c.namespace }

func (c *Client) request(verb, resource string) *rest.Request {
	return c.rest.Verb(verb).Namespace(c.namespace).Resource(resource)
}

// into keeps the kind, which decoding drops, so that a result can be printed as a manifest.
func into[T any, Object interface {
	*T
	runtime.Object
}](ctx context.Context, request *rest.Request, kind string) (Object, error) {
	object := Object(new(T))
	if err := request.Do(ctx).Into(object); err != nil {
		return nil, classifyRequest(request, err)
	}
	object.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	return object, nil
}

// Agent returns one Agent.
func (c *Client) Agent(ctx context.Context, name string) (*v1alpha1.Agent, error) {
	return into[v1alpha1.Agent](ctx, c.request(http.MethodGet, "agents").Name(name), "Agent")
}

// Agents lists the Agents.
func (c *Client) Agents(ctx context.Context) (*v1alpha1.AgentList, error) {
	return into[v1alpha1.AgentList](ctx, c.request(http.MethodGet, "agents"), "AgentList")
}

// Sessions lists the sessions.
func (c *Client) Sessions(ctx context.Context) (*v1alpha1.AgentSessionList, error) {
	return into[v1alpha1.AgentSessionList](ctx, c.request(http.MethodGet, sessions), "AgentSessionList")
}

// cleanUp runs even if the context has ended.
func cleanUp(ctx context.Context, undo func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return undo(ctx)
}

// writeWithGrace lets a write continue for writeGrace after the context ends. If the write were aborted at once, the
// server could still apply it after the caller had looked for it in order to undo it.
func writeWithGrace(ctx context.Context, write func(context.Context) (*v1alpha1.AgentSession, error)) (*v1alpha1.AgentSession, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	writing, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, cut) })()
	return write(writing)
}
