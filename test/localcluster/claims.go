package localcluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Provisioner is what a StorageClass names to get folders of this machine. They have no size limit, and
// go with their claims.
const Provisioner = "parley.dev/local"

// claimProtection is the finalizer that the API server gives every claim.
const claimProtection = "kubernetes.io/pvc-protection"

// VolumeOf returns the folder of a bound claim.
func (c *Cluster) VolumeOf(ctx context.Context, key types.NamespacedName) (string, error) {
	var claim corev1.PersistentVolumeClaim
	if err := c.client.Get(ctx, key, &claim); err != nil {
		return "", err
	}
	if claim.Status.Phase != corev1.ClaimBound {
		return "", fmt.Errorf("the claim %s is not bound", key)
	}
	return c.volumeOf(&claim), nil
}

func (c *Cluster) volumeOf(claim *corev1.PersistentVolumeClaim) string {
	return filepath.Join(c.dir, "volumes", string(claim.UID))
}

func claimsOf(pod *corev1.Pod) (claims []types.NamespacedName) {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: source.ClaimName})
		}
	}
	return claims
}

func (c *Cluster) addProvisioner(node ctrl.Manager) error {
	toClaims := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) (requests []ctrl.Request) {
		for _, claim := range claimsOf(pod.(*corev1.Pod)) {
			requests = append(requests, ctrl.Request{NamespacedName: claim})
		}
		return requests
	})
	return ctrl.NewControllerManagedBy(node).For(&corev1.PersistentVolumeClaim{}).Watches(&corev1.Pod{}, toClaims).Complete(
		reconcile.AsReconciler(node.GetClient(), &provisioner{c}))
}

type provisioner struct{ *Cluster }

func (p *provisioner) Reconcile(ctx context.Context, claim *corev1.PersistentVolumeClaim) (ctrl.Result, error) {
	if claim.DeletionTimestamp != nil {
		return ctrl.Result{}, p.release(ctx, claim)
	}
	if claim.Status.Phase != corev1.ClaimPending || claim.Spec.StorageClassName == nil {
		return ctrl.Result{}, nil
	}
	var class storagev1.StorageClass
	if err := p.client.Get(ctx, types.NamespacedName{Name: *claim.Spec.StorageClassName}, &class); err != nil ||
		class.Provisioner != Provisioner {
		return ctrl.Result{RequeueAfter: 250 * time.Millisecond}, client.IgnoreNotFound(err)
	}
	before := claim.DeepCopy()
	claim.Status.Phase, claim.Status.Capacity = corev1.ClaimBound, claim.Spec.Resources.Requests
	return ctrl.Result{}, client.IgnoreNotFound(p.client.Status().Patch(ctx, claim, client.MergeFrom(before)))
}

// release lets a deleted claim go, with its folder, once no scheduled pod has it.
func (p *provisioner) release(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	var pods corev1.PodList
	if err := p.client.List(ctx, &pods, client.InNamespace(claim.Namespace)); err != nil {
		return err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Spec.NodeName != "" && slices.Contains(claimsOf(pod), client.ObjectKeyFromObject(claim)) {
			return nil
		}
	}
	if err := removeAll(p.volumeOf(claim)); err != nil || !controllerutil.RemoveFinalizer(claim, claimProtection) {
		return err
	}
	return client.IgnoreNotFound(p.client.Update(ctx, claim))
}

// removeAll also removes what is in read-only folders.
func removeAll(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) //nolint:gosec // a folder needs its search bit
		}
		return nil
	}) // the removal reports whatever is still in its way
	return os.RemoveAll(dir)
}
