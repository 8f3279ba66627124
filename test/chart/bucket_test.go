package chart

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

func managerPod(t *testing.T, all map[string]string, namespace string) corev1.PodTemplateSpec {
	var deployment appsv1.Deployment
	require.NoError(t, yaml.UnmarshalStrict([]byte(all["Deployment "+namespace+"/parley-manager"]), &deployment))
	require.Len(t, deployment.Spec.Template.Spec.Containers, 1)
	return deployment.Spec.Template
}

func holding(all map[string]string, text string) (found []string) {
	for _, name := range names(all) {
		if strings.Contains(all[name], text) {
			found = append(found, name)
		}
	}
	return found
}

func TestOnlyTheManagerGetsTheBucketsSecretInTheFormThatItsStoreReads(t *testing.T) {
	t.Parallel()
	lean := withoutCRDs(t)
	keyFile := corev1.EnvVar{Name: "GOOGLE_APPLICATION_CREDENTIALS", Value: "/etc/parley/bucket/key.json"}
	for _, scheme := range []string{"s3", "azblob", "gs"} {
		all := render(t, lean, "ops", "{gateway: {enabled: true}, snapshots: {url: '"+scheme+"://b', secretName: bucket-keys}}")
		assert.Equal(t, []string{"Deployment ops/parley-manager"}, holding(all, "bucket-keys"), scheme)
		pod := managerPod(t, all, "ops").Spec
		manager := pod.Containers[0]
		require.Len(t, pod.Volumes, 1)
		assert.Equal(t, "bucket-keys", pod.Volumes[0].Secret.SecretName)
		assert.Equal(t, []corev1.VolumeMount{{Name: pod.Volumes[0].Name, MountPath: "/etc/parley/bucket", ReadOnly: true}}, manager.VolumeMounts)
		if scheme == "gs" {
			assert.Equal(t, []corev1.KeyToPath{{Key: "key.json", Path: "key.json"}}, pod.Volumes[0].Secret.Items)
			assert.Contains(t, manager.Env, keyFile)
			assert.Empty(t, manager.EnvFrom)
			continue
		}
		require.Len(t, manager.EnvFrom, 1)
		assert.Equal(t, "bucket-keys", manager.EnvFrom[0].SecretRef.Name)
		assert.NotContains(t, manager.Env, keyFile)
	}
}

func TestOnlyTheManagerGetsThePlatformsIdentityAndAChangeOfItReplacesThePods(t *testing.T) {
	t.Parallel()
	lean := withoutCRDs(t)
	as := func(identity string) map[string]string {
		return render(t, lean, "ops", `
gateway: {enabled: true}
metrics: {podMonitor: {enabled: true}}
snapshots: {url: "gs://b"}
manager: {podAnnotations: {a: b}, serviceAccountAnnotations: {iam.gke.io/gcp-service-account: `+identity+`}}`)
	}
	first, second := as("first-identity"), as("second-identity")
	assert.Equal(t, []string{"ServiceAccount ops/parley-manager"}, holding(first, "first-identity"))
	assert.Empty(t, holding(first, "GOOGLE_APPLICATION_CREDENTIALS"), "a key file would be used in place of the identity")
	assert.NotEqual(t, managerPod(t, first, "ops").Annotations, managerPod(t, second, "ops").Annotations)
	assert.Equal(t, "b", managerPod(t, first, "ops").Annotations["a"])
}

func TestTheGraceMayBeAtEitherOfItsLimits(t *testing.T) {
	t.Parallel()
	lean := withoutCRDs(t)
	for _, grace := range []string{"1s", "87600h"} {
		all := render(t, lean, "ops", "snapshots: {url: 's3://b', grace: "+grace+"}")
		assert.Contains(t, managerPod(t, all, "ops").Spec.Containers[0].Args, "-snapshot-grace="+grace)
	}
}

// Every save and every sweep reads that CRD, whose UID identifies the installation.
func TestTheManagerMayGetTheSessionsCRDWhicheverNamespacesItServes(t *testing.T) {
	t.Parallel()
	lean := withoutCRDs(t)
	for _, values := range []string{"{}", "{namespaces: [a], liveAPI: {enabled: false}}"} {
		all := render(t, lean, "ops", values)
		var binding rbacv1.ClusterRoleBinding
		require.NoError(t, yaml.Unmarshal([]byte(all["ClusterRoleBinding /parley-manager-cluster"]), &binding))
		assert.Contains(t, binding.Subjects, rbacv1.Subject{Kind: "ServiceAccount", Name: "parley-manager", Namespace: "ops"}, values)
		var role rbacv1.ClusterRole
		require.NoError(t, yaml.Unmarshal([]byte(all["ClusterRole /"+binding.RoleRef.Name]), &role))
		assert.Contains(t, role.Rules, rbacv1.PolicyRule{
			APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"},
			ResourceNames: []string{"agentsessions.parley.dev"}, Verbs: []string{"get"},
		}, values)
	}
}

func TestTheManualsGiveTheManagerTheSameBucketWithKustomizeAndWithHelm(t *testing.T) {
	t.Parallel()
	example := func(page, file string) string {
		fence := regexp.MustCompile("(?s)```yaml\n# " + file + "\n(.*?)```").FindStringSubmatch(read(t, page))
		require.NotNil(t, fence, page)
		return fence[1]
	}
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(folder+"/install.yaml", []byte(read(t, "config/manager/deployment.yaml")), 0o600))
	require.NoError(t, os.WriteFile(folder+"/kustomization.yaml", []byte(example("docs/install.md", "kustomization.yaml")), 0o600))
	output, err := tool(t, "", "kubectl", "kustomize", folder)
	require.NoError(t, err, output)
	patched := managerPod(t, objects(t, output), "parley-system").Spec.Containers[0]

	charted := managerPod(t, render(t, withoutCRDs(t), "ops", example("docs/helm.md", "values.yaml")), "ops").Spec.Containers[0]
	assert.Contains(t, patched.Args, "-snapshot-url=s3://my-sessions?region=eu-west-1")
	assert.Equal(t, charted.Args, patched.Args)
	assert.Len(t, patched.EnvFrom, 1)
	assert.Equal(t, charted.EnvFrom, patched.EnvFrom)
}
