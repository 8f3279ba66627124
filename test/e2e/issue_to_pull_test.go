package e2e

import (
	"bufio"
	"io"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"parley.dev/parley/test/gitea"
	"parley.dev/parley/test/issuetopull"
	"parley.dev/parley/test/scenario"
)

func TestAnIssueBecomesAPullRequestThatIsReviewedAndMerged(t *testing.T) {
	c := suite.Parallel(t)
	issuetopull.Play(c, giteaInAPod(c))
}

func giteaInAPod(c *scenario.Case) *gitea.Server {
	root := "http://gitea." + c.Namespace + ".svc:3000"
	pod := c.Toolbox("gitea", scenario.ToolsImage(), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	c.Create(&corev1.Service{ObjectMeta: c.Meta("gitea"), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: pod.Labels}})
	c.MustKubectl(gitea.Config("/data", gitea.Options{Listen: "0.0.0.0:3000", RootURL: root, WebhookHosts: "private"}),
		"exec", "-i", pod.Name, "--", "sh", "-ec",
		`cd /data; cat > app.ini; HOME=/data setsid gitea web --config /data/app.ini --work-path /data </dev/null >server.log 2>&1 &`)
	c.T.Cleanup(func() {
		if c.T.Failed() {
			log, _ := exec.Command(kubectl, "--kubeconfig", kubeconfig, "-n", c.Namespace,
				"exec", pod.Name, "--", "tail", "/data/server.log").Output()
			c.T.Logf("Gitea's log:\n%s", log)
		}
	})
	// A forwarded port ends at the first connection that is refused.
	c.Until("Gitea to answer at its name", func() bool {
		_, err := c.Kubectl("", "exec", pod.Name, "--", "curl", "-fsS", root+"/api/healthz")
		return err == nil
	})
	server, err := gitea.Connect(c.T.Context(), "http://"+forwardPort(c, pod.Name, "3000"), root)
	require.NoError(c.T, err)
	return server
}

// forwardPort returns an address on loopback that leads to a pod's port, until the test ends.
func forwardPort(c *scenario.Case, pod, port string) string {
	command := exec.CommandContext(c.T.Context(), kubectl, "--kubeconfig", kubeconfig, "-n", c.Namespace,
		"port-forward", "--address=127.0.0.1", pod, ":"+port)
	output, err := command.StdoutPipe()
	require.NoError(c.T, err)
	require.NoError(c.T, command.Start())
	c.T.Cleanup(func() { _ = command.Wait() }) // the test's context has killed it
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(c.T, err)
	go func() { _, _ = io.Copy(io.Discard, output) }()
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}
