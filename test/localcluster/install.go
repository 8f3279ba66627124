package localcluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
)

const defaultClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ` + Provisioner + `
allowVolumeExpansion: true
`

const hostShellPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-host-shell}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [parley.dev], apiVersions: ["*"], resources: [agents], operations: [CREATE, UPDATE]}
  validations:
  - expression: >-
      !has(object.spec.workspace) ||
      object.spec.providers.all(p, has(p.baseURL) && p.baseURL.startsWith('` + model.ClusterURL + `/') && !has(p.httpProxy))
    message: >-
      the local cluster isolates nothing, so a workspace would give this model a shell on your machine.
      Remove spec.workspace, or allow it with: make down demo ALLOW_HOST_SHELL=1
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-host-shell}
spec: {policyName: no-host-shell, validationActions: [Deny]}
`

// install applies the same manifests as on any cluster. Nothing acts on the Deployment among them.
func (c *Cluster) install(ctx context.Context, options Options) error {
	extras := defaultClass
	if !options.AllowHostShell {
		extras += "---" + hostShellPolicy
	}
	for _, args := range [][]string{
		{"apply", "--server-side", "-k", filepath.Join(c.root, "config")},
		{"apply", "--server-side", "-f", "-"},
		{"wait", "--for=condition=Established", "crd", "--all"},
	} {
		if err := c.kubectl(ctx, extras, args...); err != nil {
			return err
		}
	}
	if err := c.routeLiveAPI(ctx); err != nil || options.AllowHostShell {
		return err
	}
	return c.awaitHostShellPolicy(ctx)
}

func (c *Cluster) kubectl(ctx context.Context, stdin string, args ...string) error {
	cmd := exec.CommandContext(ctx, c.Kubectl(), append(args, "--kubeconfig", c.Kubeconfig, "--cache-dir", filepath.Join(c.dir, "cache"))...)
	cmd.Stdin = strings.NewReader(stdin)
	return run(cmd)
}

// awaitHostShellPolicy covers the second or so that the API server takes to enforce a new policy.
func (c *Cluster) awaitHostShellPolicy(ctx context.Context) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		last = c.client.Create(ctx, &v1alpha1.Agent{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "probe"},
			Spec:       v1alpha1.AgentSpec{Providers: []v1alpha1.Provider{{Name: "real", Model: "real"}}, Workspace: &v1alpha1.Workspace{}},
		}, client.DryRunAll)
		return apierrors.IsForbidden(last), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the policy against a host shell: %w (last answer: %w)", err, last)
	}
	return nil
}
