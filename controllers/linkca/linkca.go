// Package linkca keeps the link's CA in a Secret in the manager's namespace, and in the live API's APIService. It
// generates a new CA when the Secret is missing, unusable or about to expire, so deleting the Secret rotates the CA.
package linkca

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/manager/authority"
)

// SecretName is the Secret that holds the CA.
const SecretName = "parley-link-ca"

const (
	caKey, servingCertificateKey, servingKeyKey = "ca.crt", "serving.crt", "serving.key"
	digestSecretKey                             = "digest.key"
	// minDigestSecretBytes is the length below which a stored digest secret is replaced.
	minDigestSecretBytes = 16
	// serviceName is the Service of the live API.
	serviceName = "parley-live"
)

type reconciler struct {
	client  client.Client
	current *latest.Value[*authority.Authority]
}

// Add adds a controller that keeps the Secret, and publishes what it holds.
func Add(manager ctrl.Manager, secret types.NamespacedName, current *latest.Value[*authority.Authority]) error {
	atStart := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		queue.Add(ctrl.Request{NamespacedName: secret})
		return nil
	})
	toSecret := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: secret}}
	})
	// Every replica serves the live API, and so needs the CA. If two replicas each generate one, only one write succeeds.
	return ctrl.NewControllerManagedBy(manager).Named("linkca").For(&corev1.Secret{}).Watches(APIService(),
		toSecret).WatchesRawSource(atStart).
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		Complete(&reconciler{manager.GetClient(), current})
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	if err := r.client.Get(ctx, request.NamespacedName, secret); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, fmt.Errorf("reading the CA: %w", err)
	}
	now := time.Now()
	stored, err := authority.Parse(authority.Files{
		CA: secret.Data[caKey], Certificate: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey],
		ServingCertificate: secret.Data[servingCertificateKey], ServingKey: secret.Data[servingKeyKey],
	}, now)
	usable, digestSecret := err == nil && now.Before(stored.RenewAt()), r.digestSecret(secret)
	if usable && bytes.Equal(digestSecret, secret.Data[digestSecretKey]) {
		stored.DigestSecret = digestSecret
		if published, _ := r.current.Get(); published == nil || published.CA != stored.CA || !bytes.Equal(published.DigestSecret, digestSecret) {
			r.current.Set(stored)
		}
		if err := r.keepBundle(ctx, stored.CA); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{RequeueAfter: stored.RenewAt().Sub(now)}, nil
	}

	// The new CA is published when the watch brings it back, so that only a stored one is ever used.
	if !usable {
		files, err := authority.Generate(now, serviceName+"."+request.Namespace+".svc")
		if err != nil {
			return ctrl.Result{}, fmt.Errorf("making a CA: %w", err)
		}
		secret.Data = map[string][]byte{
			caKey: files.CA, corev1.TLSCertKey: files.Certificate, corev1.TLSPrivateKeyKey: files.Key,
			servingCertificateKey: files.ServingCertificate, servingKeyKey: files.ServingKey,
		}
	}
	secret.Data[digestSecretKey] = digestSecret
	if secret.ResourceVersion == "" {
		err = r.client.Create(ctx, secret)
	} else {
		err = r.client.Update(ctx, secret)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
		return ctrl.Result{}, fmt.Errorf("storing the CA: %w", err)
	}
	return ctrl.Result{}, nil
}

// digestSecret prefers the stored secret, and then the one in use, so that rotating the CA does not change users' digest keys.
func (r *reconciler) digestSecret(secret *corev1.Secret) []byte {
	if stored := secret.Data[digestSecretKey]; len(stored) >= minDigestSecretBytes {
		return stored
	}
	if published, _ := r.current.Get(); published != nil {
		return published.DigestSecret
	}
	return []byte(rand.Text())
}
