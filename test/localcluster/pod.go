package localcluster

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

// runningPod is the processes and the folders of one pod.
type runningPod struct {
	uid          types.UID
	address, dir string
	containers   map[string]*process
	cancel       context.CancelFunc
	ended        atomic.Bool
}

// stop asks the containers to end, and reports whether they have. If not, a change follows when they do.
func (r *runningPod) stop() bool {
	r.cancel()
	return r.ended.Load()
}

func (k *kubelet) start(ctx context.Context, pod *corev1.Pod) (*runningPod, error) {
	// The name is short for the sake of the sandbox's socket.
	r := &runningPod{
		uid: pod.UID, address: k.nextAddress(), dir: filepath.Join(k.dir, "pods", string(pod.UID)[:13]), containers: map[string]*process{},
	}
	changed := func() {
		select {
		case k.changes <- event.GenericEvent{Object: pod}:
		case <-k.lifetime.Done():
		}
	}
	if err := k.project(ctx, pod, r); err != nil {
		return nil, err
	}
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		p, err := k.prepare(ctx, pod, container, r)
		if err != nil {
			return nil, fmt.Errorf("preparing the container %s: %w", container.Name, err)
		}
		p.changed, r.containers[container.Name] = changed, p
	}

	ctx, r.cancel = context.WithCancel(k.lifetime)
	k.running.Go(func() {
		var containers sync.WaitGroup
		for _, p := range r.containers {
			containers.Go(func() { p.keep(ctx) })
		}
		containers.Wait()
		_ = os.RemoveAll(r.dir) // what is left goes with the cluster
		r.ended.Store(true)
		changed()
	})
	return r, nil
}

// prepare mounts nothing: it puts each volume's real folder in the command, in place of the mount path. Of an
// image it knows only that a harness's has that CLI on its PATH.
func (k *kubelet) prepare(ctx context.Context, pod *corev1.Pod, container *corev1.Container, r *runningPod) (*process, error) {
	path := os.Getenv("PATH")
	if _, name, ok := strings.Cut(container.Image, "/parley-harness-"); ok {
		name, _, _ = strings.Cut(name, ":")
		path = k.bin("harnesses", "packages", strings.TrimSuffix(name, "-code"), "bin") + ":" + path
	}
	server, err := url.Parse(k.Config.Host)
	if err != nil {
		return nil, err
	}
	env := []string{
		"PATH=" + path, "HTTP_PROXY=" + k.Model.URL, "KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
	}
	var pairs []string
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			variable.Value = map[string]string{"status.podIP": r.address, "metadata.uid": string(pod.UID)}[from.FieldRef.FieldPath]
		}
		variable.Value = strings.NewReplacer(pairs...).Replace(variable.Value)
		env, pairs = append(env, variable.Name+"="+variable.Value), append(pairs, "$("+variable.Name+")", variable.Value)
	}
	for _, mount := range container.VolumeMounts {
		folder, err := k.folderOf(ctx, pod, mount.Name, r)
		if err != nil {
			return nil, err
		}
		folder = filepath.Join(folder, mount.SubPath)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
		pairs = append(pairs, mount.MountPath, folder)
	}
	rewrite := strings.NewReplacer(pairs...).Replace
	for i := range env {
		if strings.HasPrefix(env[i], "PARLEY_") {
			env[i] = rewrite(env[i])
		}
	}
	var command []string
	for _, arg := range container.Command {
		command = append(command, rewrite(arg))
	}
	if strings.HasPrefix(command[0], "parley-") {
		command[0] = k.program(command[0])
	}
	return &process{
		command: func() []string { return command }, env: env, dir: rewrite(container.WorkingDir),
		log:   k.logOf(pod.Namespace, pod.Name, container.Name),
		grace: time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second,
	}, nil
}

func (k *kubelet) folderOf(ctx context.Context, pod *corev1.Pod, volumeName string, r *runningPod) (string, error) {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; volume.Name == volumeName && source != nil {
			return k.VolumeOf(ctx, types.NamespacedName{Namespace: pod.Namespace, Name: source.ClaimName})
		}
	}
	return filepath.Join(r.dir, volumeName), nil
}

func (c *Cluster) logOf(namespace, pod, container string) string {
	return filepath.Join(c.dir, strings.Join([]string{namespace, pod, container}, "_")+".log")
}

// Logs returns all that the pods of a namespace have logged, whether or not they still exist.
func (c *Cluster) Logs(namespace string) (string, error) {
	files, err := filepath.Glob(c.logOf(namespace, "*", "*"))
	var logs strings.Builder
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&logs, "%s:\n%s", filepath.Base(file), data)
	}
	return logs.String(), err
}
