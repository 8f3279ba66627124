package localsuite

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/model"
)

// BuildPlugin builds the kubectl plugin beside a cluster's other files, and returns its folder.
func BuildPlugin(cluster *localcluster.Cluster) (folder string, err error) {
	folder = filepath.Join(filepath.Dir(cluster.Kubeconfig), "plugin")
	binary := filepath.Join(folder, "kubectl-parley")
	build := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s", "-o", binary, "parley.dev/parley/cmd/kubectl-parley")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return folder, os.Symlink(binary, filepath.Join(folder, "kubectl_complete-parley"))
}

// Playwright runs the tests in console/test against a cluster. Each makes a namespace, and runs the plugin's gateway for it.
// The caller's package must be directly below test.
func Playwright(t *testing.T, cluster *localcluster.Cluster, pluginFolder string, env []string, args ...string) {
	cmd := exec.CommandContext(t.Context(), "../../hack/console.sh", append([]string{"test"}, args...)...)
	cmd.Env = append(os.Environ(),
		"PATH="+pluginFolder+string(filepath.ListSeparator)+os.Getenv("PATH"), "KUBECACHEDIR="+t.TempDir(),
		"TEST_KUBECONFIG="+cluster.Kubeconfig, "MODEL_URL="+cluster.Model.URL, "MODEL_CLUSTER_URL="+model.ClusterURL,
	)
	cmd.Env = append(cmd.Env, env...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	require.NoError(t, cmd.Run())
}
