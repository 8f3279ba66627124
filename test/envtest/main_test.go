// Package envtest tests Parley against a real API server, with the manager, the runners and the
// sandboxes as real processes.
package envtest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/gitea"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/localsuite"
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
	localsuite.Main(8, localcluster.Options{}, func(local *localsuite.Local) error {
		cluster, suite = local.Cluster, local.Suite
		defer gitea.StopShared()
		local.Run(m)
		return nil
	})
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
