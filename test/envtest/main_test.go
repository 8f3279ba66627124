// Package envtest tests Parley against a real API server, with the manager, the runners and the
// sandboxes as real processes.
package envtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/scenario"
)

var (
	cluster *localcluster.Cluster
	suite   *scenario.Suite
)

type (
	agentSpec   = v1alpha1.AgentSpec
	sessionSpec = v1alpha1.AgentSessionSpec
	status      = v1alpha1.AgentSessionStatus
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if cluster, err = localcluster.Start(ctx, localcluster.Options{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	if suite, err = scenario.Connect(ctx, cluster.Kubectl(), cluster.Kubeconfig); err != nil {
		return err
	}
	suite.Model, suite.Logs = cluster.Model, cluster.Logs
	if m.Run() != 0 {
		logged, _ := cluster.Manager.Log()
		fmt.Printf("The end of the manager's log:\n%s", logged[max(len(logged)-2000, 0):])
	}
	cancel()
	return nil
}

func duration(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

func idleAfterASecond(spec *sessionSpec) { spec.IdleTimeout = duration(time.Second) }

func inParallel(t *testing.T, n int, do func(int) error) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	require.NoError(t, group.Wait())
}
