package scenario

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/test/seaweed"
)

// Bucket is SeaweedFS in a pod of a real cluster. Its data is in /data/objects.
type Bucket struct {
	*corev1.Pod
	// URL is the bucket's, and Curl a command that signs a request for it. Both work in any pod that has curl.
	URL, Curl string
}

// Bucket starts SeaweedFS, and has the managers hibernate sessions to it until the test ends. The test must be Alone.
// Meanwhile they serve only its namespace, because the bucket goes with the test, and would take the demo's sleepers with it.
func (c *Case) Bucket() Bucket {
	c.T.Helper()
	ports := []int{8333, 18333, 9333, 19333, 8080, 18080, 8888, 18888}
	pod := c.Toolbox("bucket", ToolsImage(), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	endpoint := "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(ports[0]))
	server := seaweed.Server{Endpoint: endpoint, AccessKey: rand.Text(), SecretKey: rand.Text()}
	b := Bucket{Pod: pod, URL: endpoint + "/" + seaweed.Bucket, Curl: fmt.Sprintf(
		"curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u %s:%s -H x-amz-content-sha256:UNSIGNED-PAYLOAD", server.AccessKey, server.SecretKey)}
	start := `mkdir /data/objects; cd /data/objects; cat > s3.json
		AWS_EC2_METADATA_DISABLED=true setsid weed "$@" </dev/null >../log 2>&1 &`
	c.MustKubectl(server.Identities(), slices.Concat([]string{"exec", "-i", pod.Name, "--", "sh", "-ec", start, "sh"},
		seaweed.Arguments("/data/objects", ports), []string{"-s3.ip.bind=" + pod.Status.PodIP})...)

	c.changeManager(func(manager *corev1.Container) {
		manager.Args = append(manager.Args, "-namespaces="+c.Namespace, "-snapshot-url="+server.URL(""))
		for _, variable := range server.Env() {
			name, value, _ := strings.Cut(variable, "=")
			manager.Env = append(manager.Env, corev1.EnvVar{Name: name, Value: value})
		}
	})
	c.Until("the bucket to take a write", func() bool {
		_, err := c.Kubectl("", "exec", pod.Name, "--", "sh", "-c",
			fmt.Sprintf(`%[1]s -X PUT %[2]s; %[1]s -T /bin/sh %[2]s/ready && %[1]s -X DELETE %[2]s/ready`, b.Curl, b.URL))
		return err == nil
	})
	c.AwaitLiveAPI()
	return b
}

// changeManager rolls out a change to the managers' container, and rolls it back when the test ends.
func (c *Case) changeManager(change func(*corev1.Container)) {
	ctx, key := context.WithoutCancel(c.T.Context()), types.NamespacedName{Namespace: "parley-system", Name: "parley-manager"}
	var deployment appsv1.Deployment
	require.NoError(c.T, c.Client.Get(ctx, key, &deployment))
	usual := deployment.Spec.Template.Spec.Containers[0]
	rollOut := func(manager *corev1.Container) {
		value, err := json.Marshal(manager)
		require.NoError(c.T, err)
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/template/spec/containers/0","value":%s}]`, value)
		require.NoError(c.T, c.Client.Patch(ctx, &deployment, client.RawPatch(types.JSONPatchType, patch)))
		output, err := c.run(ctx, "", "-n", key.Namespace, "rollout", "status", "deployment/"+key.Name, "--timeout=3m")
		require.NoError(c.T, err, output)
	}
	changed, restored := usual.DeepCopy(), usual.DeepCopy()
	change(changed)
	c.T.Cleanup(func() { rollOut(restored) })
	rollOut(changed)
}
