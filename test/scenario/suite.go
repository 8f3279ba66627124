// Package scenario is how tests act as users of a cluster that has Parley and the scripted model. Every
// status that the manager writes meanwhile is held to the invariants.
package scenario

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/operator"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/unwatched"
)

// Suite is the cluster that a package's tests share.
type Suite struct {
	Config *rest.Config
	Client client.WithWatch
	Model  model.Remote
	// Logs returns what a namespace's pods have logged, for a test that has failed.
	Logs func(namespace string) (string, error)

	kubectl, kubeconfig string

	mu sync.Mutex
	// broken and writes are by namespace: the invariants that did not hold, and how often status changed.
	broken map[string][]string
	writes map[string]int
}

// Connect watches a cluster's sessions until the context ends. The caller sets Model and Logs.
func Connect(ctx context.Context, kubectl, kubeconfig string) (*Suite, error) {
	s := &Suite{kubectl: kubectl, kubeconfig: kubeconfig, broken: map[string][]string{}, writes: map[string]int{}}
	scheme, err := operator.NewScheme()
	if err != nil {
		return nil, err
	}
	if s.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return nil, err
	}
	s.Config.QPS = -1
	if s.Client, err = client.NewWithWatch(s.Config, client.Options{Scheme: scheme}); err != nil {
		return nil, err
	}
	caches, err := cache.New(s.Config, cache.Options{Scheme: scheme, DefaultLabelSelector: unwatched.Selector()})
	if err != nil {
		return nil, err
	}
	informer, err := caches.GetInformer(ctx, &v1alpha1.AgentSession{})
	if err != nil {
		return nil, fmt.Errorf("watching sessions: %w", err)
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		s.observe(before.(*v1alpha1.AgentSession), after.(*v1alpha1.AgentSession))
	}}); err != nil {
		return nil, err
	}
	go func() { _ = caches.Start(ctx) }() // if it fails, it does not sync
	if !caches.WaitForCacheSync(ctx) {
		return nil, errors.New("the watch of sessions did not start")
	}
	return s, nil
}

func (s *Suite) observe(before, after *v1alpha1.AgentSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before.Generation == after.Generation && before.ResourceVersion != after.ResourceVersion {
		s.writes[after.Namespace]++
	}
	for _, rule := range Broken(before, after) {
		s.broken[after.Namespace] = append(s.broken[after.Namespace],
			fmt.Sprintf("%s at version %s: %s", after.Name, after.ResourceVersion, rule))
	}
}

// Case is one test, with a namespace of its own that enforces the restricted Pod Security level.
type Case struct {
	*Suite
	T         testing.TB
	Namespace string
	// Abandon leaves the namespace as it is, for a test that is the last of its cluster.
	Abandon bool
	// Excused is an invariant that the test itself breaks, by writing status.
	Excused string

	metricsToken string
}

// Parallel starts a test that can share the cluster with others.
func (s *Suite) Parallel(t *testing.T) *Case {
	t.Parallel()
	// A test that ran alone may have left the manager starting.
	c := s.Alone(t)
	c.AwaitLiveAPI()
	return c
}

// Alone starts a test that disturbs the whole cluster.
func (s *Suite) Alone(t testing.TB) *Case {
	c := &Case{Suite: s, T: t, Namespace: "test-" + strings.ToLower(rand.Text()[:8])}
	namespace := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: c.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}},
	}
	require.NoError(t, s.Client.Create(t.Context(), namespace))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		c.checkRecords(ctx)
		if t.Failed() {
			c.explain(ctx)
		}
		if c.Abandon {
			return
		}
		for _, kind := range []client.Object{
			&v1alpha1.AgentTrigger{}, &v1alpha1.AgentTriggerRun{}, &v1alpha1.AgentSession{}, &v1alpha1.Agent{},
		} {
			assert.NoError(t, s.Client.DeleteAllOf(ctx, kind, client.InNamespace(c.Namespace)))
		}
		assert.NoError(t, s.Client.Delete(ctx, namespace))
	})
	return c
}

// StatusWrites is how many status writes have been seen in the test's namespace.
func (c *Case) StatusWrites() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes[c.Namespace]
}

func (c *Case) checkRecords(ctx context.Context) {
	requests, err := c.Model.Requests(ctx, c.Namespace+"/")
	assert.NoError(c.T, err)
	for i := range requests {
		assert.Empty(c.T, requests[i].Refused, "the model refused a request: %.2000s", requests[i].Body)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	excused := func(breach string) bool { return strings.HasSuffix(breach, ": "+c.Excused) }
	assert.Empty(c.T, slices.DeleteFunc(c.broken[c.Namespace], excused), "status broke its invariants")
}

func (c *Case) explain(ctx context.Context) {
	const limit = 12 << 10
	sessions, _ := c.run(ctx, "", "get", "agentsessions", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status}{"\n"}{end}`)
	others, _ := c.run(ctx, "", "get", "agenttriggers,agenttriggerruns,pods,pvc,events")
	logs, err := c.Logs(c.Namespace)
	c.T.Logf("namespace %s:\n%.*s\n%.*s\n%.*s%v", c.Namespace, limit, sessions, limit, others, limit, logs, err)
}
