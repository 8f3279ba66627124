package scenario

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/util/cert"
)

// Restrict makes a test's own pod pass the restricted Pod Security level.
func Restrict(pod *corev1.PodSpec) {
	pod.TerminationGracePeriodSeconds = new(int64(0))
	pod.SecurityContext = &corev1.PodSecurityContext{
		RunAsUser: new(int64(65532)), RunAsGroup: new(int64(1000)), RunAsNonRoot: new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	for i := range pod.Containers {
		pod.Containers[i].SecurityContext = &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}
	}
}

// ToolsImage has curl, git, npm, pip, go, Node 20, PostgreSQL, kubectl, Gitea and SeaweedFS.
func ToolsImage() string { return image("test-tools") }

// Toolbox starts a pod that is not Parley's, with a volume at /data.
func (c *Case) Toolbox(name, image string, volume corev1.VolumeSource) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: c.Meta(name), Spec: corev1.PodSpec{
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: volume}},
		Containers: []corev1.Container{{
			Name: "shell", Image: image, Command: []string{"sleep", "3600"},
			VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
			// With no request, a server in it would get almost no CPU beside busy sessions.
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
		}},
	}}
	pod.Labels = map[string]string{"app": name}
	Restrict(&pod.Spec)
	if image == ToolsImage() {
		// PostgreSQL needs a user who has a name.
		pod.Spec.SecurityContext.RunAsUser = new(int64(1000))
	}
	c.Create(pod)
	c.Until("the pod "+name, func() bool { return c.Exists(name, pod) && pod.Status.Phase == corev1.PodRunning })
	return pod
}

// Install builds one of the programs in the folder test for a pod's node, and copies it to a path in its default container.
func (c *Case) Install(program string, pod *corev1.Pod, path string) {
	built := filepath.Join(c.T.TempDir(), program)
	build := exec.CommandContext(c.T.Context(), "go", "build", "-ldflags=-s", "-o", built, "../"+program)
	architecture := c.MustKubectl("", "get", "node", pod.Spec.NodeName, "-o", "jsonpath={.status.nodeInfo.architecture}")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	output, err := build.CombinedOutput()
	require.NoError(c.T, err, "%s", output)
	data, err := os.ReadFile(built)
	require.NoError(c.T, err)
	c.MustKubectl(string(data), "exec", "-i", pod.Name, "--", "sh", "-ec", `cat > "$0"; chmod +x "$0"`, path)
}

// Registry is a pod that runs test/registry, and the name of its Service.
type Registry struct {
	*corev1.Pod
	Host string
}

// Registry starts a registry. Its TLS port demands the token, and its CA is in the ConfigMap "registry".
func (c *Case) Registry(token string) Registry {
	r := Registry{Host: "registry." + c.Namespace + ".svc"}
	r.Pod = c.Toolbox("registry", ToolsImage(), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	c.Create(&corev1.Service{ObjectMeta: c.Meta("registry"), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: r.Labels}})
	certificate, key, err := cert.GenerateSelfSignedCertKey(r.Host, nil, nil)
	require.NoError(c.T, err)
	c.Create(&corev1.ConfigMap{ObjectMeta: c.Meta("registry"), Data: map[string]string{"ca.crt": string(certificate)}})
	c.Install("registry", r.Pod, "/data/registry")
	c.MustKubectl(string(certificate)+string(key), "exec", "-i", r.Name, "--", "sh", "-ec",
		`cd /data; cat > tls.pem; setsid ./registry /data "$0" </dev/null >log 2>&1 &`, token)
	c.Until("the registry's name to resolve", func() bool {
		_, err := c.Kubectl("", "exec", r.Name, "--", "curl", "-fsS", "http://"+r.Host+":8080/bytes/1")
		return err == nil
	})
	return r
}
