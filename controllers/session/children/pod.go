package children

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/protocol/snapshot"
)

const (
	runnerUser  = 65532
	sandboxUser = 1000

	stateDir  = "/parley/state"
	keysDir   = "/parley/keys"
	skillsDir = "/parley/skills"
	linkDir   = "/parley/link"

	maxReserveBytes = 16 << 20
)

var attachmentsFolder = corev1.EnvVar{Name: sandbox.AttachmentsVariable, Value: sandbox.AttachmentsDir}

// Pod returns a session's pod, which passes the restricted Pod Security level.
func Pod(session *v1alpha1.AgentSession, shape Shape, platform Platform, ca string) *corev1.Pod {
	options, digest := shape.Pod, shape.Digest()
	if shape.ForFiles {
		shape.Workspace = cmp.Or(shape.Workspace, &v1alpha1.Workspace{})
	}
	pod := &corev1.Pod{
		ObjectMeta: metadata(session, Name(session)),
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{runner(session, shape, platform)},
			Volumes:                       volumes(session, shape),
			ServiceAccountName:            options.ServiceAccountName,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(10)),
			SecurityContext: &corev1.PodSecurityContext{
				// Each container sets its own user, but containerd refuses a pod that has a group and none.
				RunAsUser: new(int64(runnerUser)), RunAsGroup: new(int64(sandboxUser)), FSGroup: new(int64(sandboxUser)), RunAsNonRoot: new(true),
				// Without this the kubelet would walk the whole workspace at every wake.
				FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
				SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			NodeSelector:      plain(options.NodeSelector),
			PriorityClassName: options.PriorityClassName,
		},
	}
	maps.Copy(pod.Labels, plain(options.Labels))
	pod.Annotations = plain(options.Annotations)
	maps.Copy(pod.Annotations, map[string]string{
		AnnotationShape: digest, AnnotationRunnerImage: platform.RunnerImage, AnnotationCA: ca,
		AnnotationEgress: string(cmp.Or(options.Egress, v1alpha1.EgressOpen)), AnnotationRunnerFeatures: string(runnerFeatures),
	})
	SetProtected(&pod.ObjectMeta, session.Spec.Storage.Type == v1alpha1.StorageEphemeral)
	if shape.Workspace != nil {
		pod.Spec.Containers = append(pod.Spec.Containers, sandboxContainer(shape, platform))
		maps.Copy(pod.Annotations, sandboxAnnotations(options))
	}
	if options.RuntimeClassName != "" {
		pod.Spec.RuntimeClassName = &options.RuntimeClassName
	}
	for _, secret := range options.ImagePullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret.Name})
	}
	for _, t := range options.Tolerations {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: string(t.Value),
			Effect: corev1.TaintEffect(t.Effect), TolerationSeconds: t.TolerationSeconds,
		})
	}
	return pod
}

// runner mounts the keys, the journal and the attachments, and no workspace.
func runner(session *v1alpha1.AgentSession, shape Shape, platform Platform) corev1.Container {
	c := container(v1alpha1.ContainerRunner, platform.RunnerImage, runnerUser, resources(shape.Pod.Resources, "32Mi", "512Mi"))
	c.SecurityContext.ReadOnlyRootFilesystem = new(true)
	c.Command = []string{
		"parley-runner", fmt.Sprintf("-listen=[$(POD_IP)]:%d", link.Port), "-state=" + stateDir, "-keys=" + keysDir,
		"-ca=" + path.Join(linkDir, "ca.crt"), "-token=" + path.Join(linkDir, "token"),
		fmt.Sprintf("-reserve=%d", min(session.Spec.Storage.Size.Value()/8, maxReserveBytes)),
	}
	if session.Status.Snapshot() != nil {
		c.Command = append(c.Command, "-"+snapshot.RestoreFlag)
	}
	// The kubelet evicts a pod whose emptyDir outgrows its size, and the session would be lost.
	if storage := session.Spec.Storage; storage.Type == v1alpha1.StorageEphemeral {
		c.Env = append(c.Env, corev1.EnvVar{Name: sandbox.UploadLimitVariable, Value: fmt.Sprint(storage.Size.Value() / 2)})
	}
	// Go otherwise lets garbage grow as large as what is in use, and takes no notice of the container's limit.
	heapLimit := corev1.EnvVar{Name: "GOMEMLIMIT", Value: fmt.Sprint(c.Resources.Limits.Memory().Value() / 4 * 3)}
	c.Env = append(c.Env, fromField("POD_IP", "status.podIP"), heapLimit, attachmentsFolder)
	if platform.Knock.IsValid() {
		knock, _ := json.Marshal(link.Knock{Namespace: session.Namespace, Pod: Name(session), UID: "$(POD_UID)"}) // it is all strings
		c.Env = append(c.Env, fromField("POD_UID", "metadata.uid"),
			corev1.EnvVar{Name: link.KnockVariable, Value: fmt.Sprintf("%s %s", platform.Knock, knock)})
	}
	c.Ports = []corev1.ContainerPort{{Name: "link", ContainerPort: link.Port}}
	c.VolumeMounts = []corev1.VolumeMount{
		{Name: volumeData, SubPath: "state", MountPath: stateDir},
		{Name: volumeData, SubPath: "attachments", MountPath: sandbox.AttachmentsDir},
		{Name: volumeKeys, MountPath: keysDir, ReadOnly: true},
		{Name: volumeLink, MountPath: linkDir, ReadOnly: true},
	}
	for i, name := range shape.Skills {
		folder := path.Join(skillsDir, skillVolume(i))
		c.Command = append(c.Command, "-skill="+name+"="+folder)
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: skillVolume(i), MountPath: folder, ReadOnly: true})
	}
	if shape.Workspace != nil {
		c.Command = append(c.Command, "-shared="+sandbox.SharedDir)
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volumeShared, MountPath: sandbox.SharedDir})
	}
	return c
}

func fromField(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
}

// sandboxContainer mounts the workspace, and no key, journal or token. It waits for the runner to put
// its program in the shared folder, with nothing of the image but /bin/sh.
//
// That wait is not confined, so nothing that a model can write may decide what it runs: it uses no PATH, and no variable
// of the Agent's that the dynamic loader reads.
func sandboxContainer(shape Shape, platform Platform) corev1.Container {
	workspace, memory := shape.Workspace, cmp.Or(shape.SandboxMemory, "64Mi")
	c := container(v1alpha1.ContainerSandbox, cmp.Or(workspace.Image, platform.RunnerImage),
		sandboxUser, resources(workspace.Resources, memory, "2Gi"))
	c.Command = []string{
		"/bin/sh", "-c", `trap exit TERM; until [ -x "$0" ]; do command -p sleep 0.01 2>&-; done; exec "$0" "$@"`,
		path.Join(sandbox.SharedDir, sandbox.BinaryName),
		"-socket=" + path.Join(sandbox.SharedDir, sandbox.SocketName), "-workspace=" + sandbox.WorkspaceDir, "-homes=" + sandbox.HomesDir,
	}
	c.WorkingDir = sandbox.WorkspaceDir
	for _, variable := range workspace.Env {
		c.Env = append(c.Env, corev1.EnvVar{Name: sandbox.Defer(variable.Name), Value: variable.Value})
	}
	c.Env = append(c.Env, attachmentsFolder)
	c.VolumeMounts = []corev1.VolumeMount{
		{Name: volumeData, SubPath: "workspace", MountPath: sandbox.WorkspaceDir},
		{Name: volumeData, SubPath: "home", MountPath: sandbox.HomesDir},
		{Name: volumeData, SubPath: "attachments", MountPath: sandbox.AttachmentsDir, ReadOnly: true},
		{Name: volumeShared, MountPath: sandbox.SharedDir, ReadOnly: true},
		{Name: volumeTmp, MountPath: "/tmp"},
	}
	return c
}

func container(name, image string, user int64, resources corev1.ResourceRequirements) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, Resources: resources,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: &user, AllowPrivilegeEscalation: new(false),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// resources fills in the defaults, and lets one give way where it would contradict what was asked for.
func resources(asked v1alpha1.Resources, memoryRequest, memoryLimit string) corev1.ResourceRequirements {
	requests, limits := amounts(asked.Requests), amounts(asked.Limits)
	if _, set := limits[corev1.ResourceMemory]; !set {
		limits[corev1.ResourceMemory] = resource.MustParse(memoryLimit)
		if requests.Memory().Cmp(*limits.Memory()) > 0 {
			limits[corev1.ResourceMemory] = *requests.Memory()
		}
	}
	for name, fallback := range map[corev1.ResourceName]string{corev1.ResourceCPU: "10m", corev1.ResourceMemory: memoryRequest} {
		if _, set := requests[name]; !set {
			requests[name] = resource.MustParse(fallback)
			if limit, set := limits[name]; set && limit.Cmp(requests[name]) < 0 {
				requests[name] = limit
			}
		}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}

func amounts(asked v1alpha1.ResourceAmounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU: asked.CPU, corev1.ResourceMemory: asked.Memory, corev1.ResourceEphemeralStorage: asked.EphemeralStorage,
	} {
		if amount != nil {
			list[name] = *amount
		}
	}
	return list
}

func plain[Value ~string](labels map[string]Value) map[string]string {
	out := make(map[string]string, len(labels))
	for key, value := range labels {
		out[key] = string(value)
	}
	return out
}

// HasSandbox reports whether a pod has a sandbox container.
func HasSandbox(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == v1alpha1.ContainerSandbox })
}
