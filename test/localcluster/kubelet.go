package localcluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"parley.dev/parley/api/v1alpha1"
)

// kubelet schedules Parley's pods, and runs them.
type kubelet struct {
	*Cluster
	lifetime context.Context
	// changes carries the pods whose processes have started or ended.
	changes chan event.GenericEvent
	// Each pod has an address of its own on loopback. They start at random, to keep two clusters apart.
	lastAddress atomic.Uint32

	mu   sync.Mutex
	pods map[types.NamespacedName]*runningPod
}

func newKubelet(lifetime context.Context, c *Cluster) *kubelet {
	k := &kubelet{Cluster: c, lifetime: lifetime, changes: make(chan event.GenericEvent), pods: map[types.NamespacedName]*runningPod{}}
	k.lastAddress.Store((1 + rand.Uint32N(200)) << 16)
	return k
}

func (k *kubelet) add(node ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(node).For(&corev1.Pod{}).
		WatchesRawSource(source.Channel(k.changes, &handler.EnqueueRequestForObject{})).Complete(k)
}

// KillContainer kills one container of a pod, which then restarts. It reports whether that was running.
func (c *Cluster) KillContainer(pod types.NamespacedName, container string) bool {
	running := c.kubelet.find(pod)
	return running != nil && running.containers[container] != nil && running.containers[container].kill()
}

func (k *kubelet) find(pod types.NamespacedName) *runningPod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pods[pod]
}

func (k *kubelet) remember(pod types.NamespacedName, running *runningPod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pods[pod] = running
	if running == nil {
		delete(k.pods, pod)
	}
}

func (k *kubelet) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	if err := k.client.Get(ctx, request.NamespacedName, pod); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	running := k.find(request.NamespacedName)
	if running != nil && (running.uid != pod.UID || pod.DeletionTimestamp != nil) {
		if !running.stop() {
			return ctrl.Result{}, nil
		}
		running = nil
		k.remember(request.NamespacedName, nil)
	}
	switch {
	case pod.Labels[v1alpha1.LabelManagedBy] != v1alpha1.ManagedByParley:
		return ctrl.Result{}, nil
	case pod.DeletionTimestamp != nil:
		return ctrl.Result{}, client.IgnoreNotFound(k.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
	case pod.Spec.NodeName == "":
		return k.schedule(ctx, pod)
	case running == nil:
		running, err := k.start(ctx, pod)
		k.remember(request.NamespacedName, running)
		return ctrl.Result{}, err
	}
	if err := k.project(ctx, pod, running); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: k.resync}, k.report(ctx, pod, running)
}

// schedule places a pod once its claims are bound, unless one is being deleted.
func (k *kubelet) schedule(ctx context.Context, pod *corev1.Pod) (ctrl.Result, error) {
	for _, key := range claimsOf(pod) {
		var claim corev1.PersistentVolumeClaim
		if err := k.client.Get(ctx, key, &claim); err != nil || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
			wait := 20*time.Millisecond + time.Since(pod.CreationTimestamp.Time)/20
			return ctrl.Result{RequeueAfter: wait}, nil //nolint:nilerr // it waits, as any pod does
		}
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: "local"},
	}
	return ctrl.Result{}, client.IgnoreNotFound(k.client.SubResource("binding").Create(ctx, pod, binding))
}

func (k *kubelet) nextAddress() string {
	n := k.lastAddress.Add(1)
	return netip.AddrFrom4([4]byte{127, byte(n >> 16), byte(n >> 8), byte(n)}).String()
}

// LabelUnreported keeps a pod's status as it was before the pod started, as it is until a kubelet's next tick.
const LabelUnreported = "local/unreported"

func (k *kubelet) report(ctx context.Context, pod *corev1.Pod, running *runningPod) error {
	if pod.Labels[LabelUnreported] != "" {
		return nil
	}
	before := pod.DeepCopy()
	pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodRunning, nil
	pod.Status.PodIP, pod.Status.PodIPs = running.address, []corev1.PodIP{{IP: running.address}}
	for _, container := range pod.Spec.Containers {
		status := running.containers[container.Name].containerStatus()
		status.Name, status.Image = container.Name, container.Image
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
	if equality.Semantic.DeepEqual(before.Status, pod.Status) {
		return nil
	}
	if err := k.client.Status().Update(ctx, pod); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reporting the pod: %w", err)
	}
	return nil
}
