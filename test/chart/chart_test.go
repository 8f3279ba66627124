// Package chart tests what the Helm chart renders. test/e2e installs it.
package chart

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	root  = "../../"
	chart = root + "charts/parley"
)

func tool(t *testing.T, stdin, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), root+"bin/tools/"+name, args...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// withoutCRDs returns a copy of the chart that is quicker to render and to parse. No value reaches a CRD.
func withoutCRDs(t *testing.T) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(chart)))
	require.NoError(t, os.RemoveAll(folder+"/base/crd"))
	return folder
}

func template(t *testing.T, chart, namespace, values string, args ...string) (string, error) {
	return tool(t, values, "helm",
		append([]string{"template", "any-name", chart, "--kube-version=1.34.0", "-n", namespace, "-f", "-"}, args...)...)
}

func render(t *testing.T, chart, namespace, values string, args ...string) map[string]string {
	output, err := template(t, chart, namespace, values, args...)
	require.NoError(t, err, output)
	return objects(t, output)
}

func kustomize(t *testing.T, folder string) map[string]string {
	output, err := tool(t, "", "kubectl", "kustomize", root+folder)
	require.NoError(t, err, output)
	return objects(t, output)
}

// objects returns each object as YAML with sorted keys, by "KIND NAMESPACE/NAME".
func objects(t *testing.T, stream string) map[string]string {
	found := map[string]string{}
	for document := range strings.SplitSeq(stream, "\n---\n") {
		var object metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(document), &object))
		key := object.Kind + " " + object.Namespace + "/" + object.Name
		require.NotContains(t, found, key)
		found[key] = canonical(t, document)
	}
	return found
}

func canonical(t *testing.T, document string) string {
	data, err := yaml.YAMLToJSONStrict([]byte(document))
	require.NoError(t, err)
	data, err = yaml.JSONToYAML(data)
	require.NoError(t, err)
	return string(data)
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(root + path)
	require.NoError(t, err)
	return string(data)
}

func names(objects map[string]string) []string { return slices.Sorted(maps.Keys(objects)) }

func TestTheChartRendersTheKustomizeBaseAndKeepsItsAPI(t *testing.T) {
	base := kustomize(t, "config")
	delete(base, "Namespace /parley-system")
	withGateway := kustomize(t, "config/gateway")
	maps.Copy(withGateway, base)
	for values, want := range map[string]map[string]string{"": base, "gateway: {enabled: true}": withGateway} {
		got := render(t, chart, "parley-system", values)
		require.Equal(t, names(want), names(got))
		for name, object := range got {
			if strings.HasPrefix(name, "CustomResourceDefinition") || strings.HasPrefix(name, "ValidatingAdmissionPolicy") {
				const keep = "    helm.sh/resource-policy: keep\n"
				assert.Contains(t, object, keep, name)
				object = strings.NewReplacer("  annotations:\n"+keep, "", keep, "").Replace(object)
			}
			assert.Equal(t, want[name], object, name)
		}
	}
}

const everything = `
gateway: {enabled: true}
metrics: {podMonitor: {enabled: true}, prometheusRule: {enabled: true}, dashboard: {enabled: true}}
tracing: {endpoint: "http://collector:4318"}
snapshots: {url: "s3://sessions"}
`

func TestTheReleaseCanBeInAnyNamespaceAndServeIt(t *testing.T) {
	for _, namespace := range []string{"kube-system", "1234", "true"} {
		all := render(t, chart, namespace, everything+"namespaces: [default, '"+namespace+"']")
		for name, object := range all {
			assert.NotContains(t, object, "namespace: parley-system", name)
			assert.NotRegexp(t, "namespace: (1234|true)", object, name)
		}
		assert.Contains(t, all, "RoleBinding "+namespace+"/parley-manager-sessions")
		assert.Contains(t, all, "RoleBinding default/parley-manager-sessions")
		assert.NotContains(t, all, "ClusterRoleBinding /parley-manager")
		assert.Contains(t, all, "RoleBinding default/parley-triggers-sessions")
		assert.NotContains(t, all, "ClusterRoleBinding /parley-triggers")
	}
}

func TestOnOpenShiftOnlyTheManagerGetsWiderConstraintsAndOnlyWhereItServes(t *testing.T) {
	lean := withoutCRDs(t)
	for values, want := range map[string][]string{
		"{}":              nil,
		"openShift: true": {"ClusterRoleBinding /parley-manager-nonroot-v2"},
		"{openShift: true, namespaces: [a, b], manager: {hostNetwork: true}}": {
			"RoleBinding a/parley-manager-nonroot-v2", "RoleBinding b/parley-manager-nonroot-v2", "RoleBinding ops/parley-manager-hostnetwork-v2",
		},
	} {
		var got []string
		for name, object := range render(t, lean, "ops", values) {
			if strings.Contains(object, "system:openshift:scc:") {
				got = append(got, name)
				assert.Contains(t, object, "subjects:\n- kind: ServiceAccount\n  name: parley-manager\n  namespace: ops\n")
			}
			assert.NotRegexp(t, "runAsUser|fsGroup", object, "restricted-v2 refuses a fixed user or group")
		}
		assert.ElementsMatch(t, want, got, values)
	}
}

func TestWithoutTheLiveAPINothingOfItIsLeft(t *testing.T) {
	with, without := render(t, withoutCRDs(t), "ops", ""), render(t, withoutCRDs(t), "ops", "liveAPI: {enabled: false}")
	assert.NotContains(t, without, "Deployment ops/parley-triggers")
	maps.DeleteFunc(with, func(name, _ string) bool { return without[name] != "" || strings.Contains(name, "parley-triggers") })
	assert.Equal(t, []string{
		"APIService /v1alpha1.live.parley.dev", "RoleBinding kube-system/parley-manager", "Service ops/parley-live",
	}, names(with))
	assert.NotContains(t, without["Deployment ops/parley-manager"], "8443")
}

func TestTheAlertsAndTheDashboardAreThoseOfConfig(t *testing.T) {
	all := render(t, withoutCRDs(t), "ops", everything)
	var rule struct{ Spec map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(all["PrometheusRule ops/parley"]), &rule))
	spec, err := yaml.Marshal(rule.Spec)
	require.NoError(t, err)
	assert.YAMLEq(t, read(t, "config/monitoring/alerts.yaml"), string(spec))

	var dashboard struct{ Data map[string]string }
	require.NoError(t, yaml.Unmarshal([]byte(all["ConfigMap ops/parley-dashboard"]), &dashboard))
	assert.Equal(t, read(t, "config/monitoring/dashboard.json"), dashboard.Data["parley.json"])
}

func TestALabelThatPrometheusSelectsByReplacesTheChartsOwn(t *testing.T) {
	const option = "{enabled: true, labels: {app.kubernetes.io/part-of: kube-prometheus}}"
	all := render(t, withoutCRDs(t), "ops", "metrics: {podMonitor: "+option+", prometheusRule: "+option+", dashboard: "+option+"}")
	for _, name := range []string{"PodMonitor ops/parley-manager", "PrometheusRule ops/parley", "ConfigMap ops/parley-dashboard"} {
		assert.Contains(t, all[name], "app.kubernetes.io/part-of: kube-prometheus\n", name)
	}
	assert.Contains(t, all["Deployment ops/parley-manager"], "app.kubernetes.io/part-of: parley\n")
}

func TestTheCollectorsURLFollowsTheVariablesThatItMayName(t *testing.T) {
	all := render(t, withoutCRDs(t), "ops", `
tracing: {endpoint: "http://$(NODE_IP):4318"}
manager: {extraEnv: [{name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]}`)
	assert.Regexp(t, `(?s)name: NODE_IP\n.*value: http://\$\(NODE_IP\):4318\n`, all["Deployment ops/parley-manager"])
}

// effect is a value as JSON, and text that it brings to an object. With no text, the object goes.
type effect struct{ value, object, text string }

func effects() map[string]effect {
	const manager, gateway, service = "Deployment ops/parley-manager", "Deployment ops/parley-gateway", "Service ops/parley-gateway"
	const monitor, rule, dashboard = "PodMonitor ops/parley-manager", "PrometheusRule ops/parley", "ConfigMap ops/parley-dashboard"
	const triggers, hooks = "Deployment ops/parley-triggers", "Service ops/parley-triggers"
	all := map[string]effect{
		"triggers.enabled":             {`false`, "ClusterRoleBinding /parley-triggers", ""},
		"triggers.externalURL":         {`"https://hooks.example.com"`, triggers, "-external-url=https://hooks.example.com\n"},
		"triggers.service.type":        {`"NodePort"`, hooks, "type: NodePort"},
		"triggers.service.annotations": {`{"a":"b"}`, hooks, "    a: b"},
		"image.registry":               {`"example.com:5000/x"`, manager, "-runner-image=example.com:5000/x/parley-runner:"},
		"image.tag":                    {`"1.10"`, gateway, "/parley-manager:1.10\n"},
		"image.pullPolicy":             {`"Never"`, manager, "imagePullPolicy: Never"},
		"image.pullSecrets":            {`[{"name":"login"}]`, gateway, "imagePullSecrets:\n      - name: login"},
		"namespaces":                   {`["default","b"]`, manager, "-namespaces=default,b"},
		"gateway.namespace":            {`"b"`, gateway, "-namespace=b"},
		"gateway.shared":               {`true`, gateway, "- -shared\n"},
		"gateway.hosts":                {`["agents.example.com"]`, gateway, ".local,agents.example.com\n"},
		"gateway.origins": {
			`["https://a.example.com","https://b.example.com"]`, gateway, "-origins=https://a.example.com,https://b.example.com",
		},
		"manager.serviceAccountAnnotations": {
			`{"a":"b"}`, "ServiceAccount ops/parley-manager", "  annotations:\n    a: b\n",
		},
		"snapshots.url":                  {`"s3://b/f?region=r&fips=true"`, manager, "- -snapshot-url=s3://b/f?region=r&fips=true\n"},
		"snapshots.secretName":           {`"keys"`, manager, "envFrom:\n        - secretRef:\n            name: keys\n"},
		"snapshots.grace":                {`"1h30m"`, manager, "- -snapshot-grace=1h30m\n"},
		"gateway.tlsSecretName":          {`"tls"`, gateway, "secretName: tls"},
		"gateway.service.type":           {`"NodePort"`, service, "type: NodePort"},
		"gateway.service.annotations":    {`{"a":"b"}`, service, "    a: b"},
		"metrics.podMonitor.labels":      {`{"a":"b"}`, monitor, "    a: b"},
		"metrics.prometheusRule.labels":  {`{"a":"b"}`, rule, "    a: b"},
		"metrics.dashboard.labels":       {`{"a":"b"}`, dashboard, "    a: b"},
		"tracing.endpoint":               {`"https://other:4317"`, manager, "value: https://other:4317"},
		"tracing.protocol":               {`"grpc"`, manager, "value: grpc"},
		"usage.days":                     {`90`, manager, "-usage-days=90"},
		"usage.records":                  {`1000000`, manager, "-usage-records=1000000"},
		"tracing.content":                {`true`, manager, "-trace-content"},
		"liveAPI.enabled":                {`false`, manager, "-live-address=0"},
		"metrics.enabled":                {`false`, manager, "-metrics-address=0"},
		"openShift":                      {`true`, manager, "-openshift"},
		"manager.hostNetwork":            {`true`, manager, "hostNetwork: true"},
		"manager.ports.live":             {`9443`, manager, "-live-address=:9443"},
		"manager.ports.knock":            {`9444`, manager, "]:9444"},
		"manager.ports.metrics":          {`9080`, manager, "-metrics-address=:9080"},
		"manager.ports.probes":           {`9081`, manager, "-probe-address=:9081"},
		"gateway.enabled":                {`false`, gateway, ""},
		"metrics.podMonitor.enabled":     {`false`, monitor, ""},
		"metrics.prometheusRule.enabled": {`false`, rule, ""},
		"metrics.dashboard.enabled":      {`false`, dashboard, ""},
	}
	for component, object := range map[string]string{"manager": manager, "triggers": triggers, "gateway": gateway} {
		for name, does := range map[string][2]string{
			"replicas":                  {`3`, "replicas: 3"},
			"resources":                 {`{"limits":{"cpu":2}}`, "cpu: 2\n"},
			"podLabels":                 {`{"label":"b"}`, "\n        label: b"},
			"podAnnotations":            {`{"a":"b"}`, "\n      annotations:\n        a: b"},
			"nodeSelector":              {`{"a":"b"}`, "\n      nodeSelector:\n        a: b"},
			"tolerations":               {`[{"key":"a"}]`, "\n      tolerations:\n      - key: a"},
			"affinity":                  {`{"nodeAffinity":{}}`, "\n      affinity:\n        nodeAffinity: {}"},
			"topologySpreadConstraints": {`[{"maxSkew":2,"topologyKey":"zone","whenUnsatisfiable":"DoNotSchedule"}]`, "\n      - maxSkew: 2"},
			"priorityClassName":         {`"high"`, "\n      priorityClassName: high"},
			"extraArgs":                 {`["-a=b"]`, "\n        - -a=b"},
			"extraEnv":                  {`[{"name":"A","value":"b"}]`, "\n        - name: A\n          value: b"},
		} {
			all[component+"."+name] = effect{does[0], object, does[1]}
		}
	}
	return all
}

// schema is the part of a JSON Schema that names values.
type schema struct {
	Ref                     string `json:"$ref"`
	Properties, Definitions map[string]schema
}

func (s schema) values(option schema) (paths []string) {
	for name, property := range s.Properties {
		if property.Ref == "#/definitions/option" {
			property = option
		}
		if len(property.Properties) == 0 {
			paths = append(paths, name)
		}
		for _, below := range property.values(option) {
			paths = append(paths, name+"."+below)
		}
	}
	return paths
}

func TestEveryValueHasItsEffectAndItsPlaceInTheManual(t *testing.T) {
	var top schema
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "charts/parley/values.schema.json")), &top))
	delete(top.Properties, "global")
	require.ElementsMatch(t, top.values(top.Definitions["option"]), slices.Collect(maps.Keys(effects())))

	lean := withoutCRDs(t)
	manual, before := read(t, "docs/helm.md"), render(t, lean, "ops", everything)
	for path, want := range effects() {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			assert.Regexp(t, "[`.]"+path[strings.LastIndex(path, ".")+1:]+"`", manual)
			// The monitoring objects refuse to go without the metrics.
			values := cmp.Or(map[string]string{"metrics.enabled": "{}"}[path], everything)
			after := render(t, lean, "ops", values, "--set-json", path+"="+want.value)
			require.Contains(t, before, want.object)
			if want.text == "" {
				assert.NotContains(t, after, want.object)
				return
			}
			assert.NotContains(t, before[want.object], want.text)
			assert.Contains(t, after[want.object], want.text)
		})
	}
}

func TestAWrongValueIsRefusedByName(t *testing.T) {
	for values, says := range map[string]string{
		"replicas: 3":                                              "replicas",
		"manager: {replica: 3}":                                    "replica",
		"manager: {replicas: two}":                                 "replicas",
		"manager: {resources: {limit: {cpu: 1}}}":                  "limit",
		"manager: {podLabels: {app.kubernetes.io/name: x}}":        "podLabels",
		"image: {tag: 1.10}":                                       "tag",
		"image: {registry: 'https://example.com'}":                 "registry",
		"namespaces: ['a,b']":                                      "namespaces",
		"gateway: {origins: [example.com]}":                        "origins",
		"gateway: {hosts: ['example.com:443']}":                    "hosts",
		"tracing: {endpoint: 'collector:4317'}":                    "endpoint",
		"snapshots: {url: 'file:///snapshots'}":                    "snapshots/url",
		"snapshots: {url: 's3://key:secret@sessions'}":             "snapshots/url",
		"snapshots: {secretName: keys}":                            "needs snapshots.url",
		"snapshots: {grace: 7d}":                                   "snapshots/grace",
		"snapshots: {grace: 999ms}":                                "from 1s to 87600h",
		"snapshots: {grace: 87600h1ms}":                            "from 1s to 87600h",
		"snapshots: {grace: 99999999999h}":                         "from 1s to 87600h",
		"{gateway: {enabled: true}, namespaces: [a]}":              "gateway.namespace",
		"{metrics: {enabled: false, podMonitor: {enabled: true}}}": "need metrics.enabled",
	} {
		output, err := template(t, chart, "ops", values)
		assert.Error(t, err, values)
		assert.Contains(t, output, says, values)
	}
}

func TestTheChartPassesHelmsLint(t *testing.T) {
	output, err := tool(t, everything, "helm", "lint", "--strict", "--kube-version=1.34.0", "-f", "-", chart)
	assert.NoError(t, err, output)
}

func TestTheChartTakesTheValuesOfTheGitOpsSamples(t *testing.T) {
	var sample struct {
		Spec struct {
			Values map[string]any
			Source struct {
				Helm struct{ ValuesObject map[string]any }
			}
		}
	}
	for _, document := range strings.Split(read(t, "config/samples/gitops/flux/parley.yaml")+"---\n"+
		read(t, "config/samples/gitops/argocd/parley.yaml"), "\n---\n") {
		require.NoError(t, yaml.Unmarshal([]byte(document), &sample))
	}
	for _, values := range []map[string]any{sample.Spec.Values, sample.Spec.Source.Helm.ValuesObject} {
		text, err := yaml.Marshal(values)
		require.NoError(t, err)
		assert.Contains(t, render(t, withoutCRDs(t), "ops", string(text))["Deployment ops/parley-manager"], "image: registry.example.com/")
	}
}
