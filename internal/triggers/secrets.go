package triggers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

const (
	// ServiceAccount is the name of the program's account.
	ServiceAccount = "parley-triggers"
	// secretLifetime is how long a changed Secret, or a withdrawn grant, may go unnoticed.
	secretLifetime = 5 * time.Second
	cachedSecrets  = 1024
)

// Secrets reads the Secrets that namespaces have granted to the program. It never lists or watches them.
type Secrets struct {
	reader client.Reader
	// account is the program's ServiceAccount, as kubectl's --serviceaccount takes it.
	account string
	recent  *cache.LRUExpireCache
}

// secretRead is cached after a failure too, so that unauthenticated requests cannot load the API server.
type secretRead struct {
	data map[string][]byte
	err  error
}

// NewSecrets returns a reader for a program that runs in that namespace.
func NewSecrets(reader client.Reader, ownNamespace string) *Secrets {
	return &Secrets{reader: reader, account: ownNamespace + ":" + ServiceAccount, recent: cache.NewLRUExpireCache(cachedSecrets)}
}

// Get returns a value that is not empty, or a *Problem. The caller must not change the value.
func (s *Secrets) Get(ctx context.Context, namespace string, ref v1alpha1.KeyRef) ([]byte, error) {
	read := s.read(ctx, types.NamespacedName{Namespace: namespace, Name: ref.Name})
	switch {
	case apierrors.IsForbidden(read.err):
		return nil, &Problem{v1alpha1.ReasonSecretNotGranted, fmt.Sprintf("The trigger program may not read Secret %q. Grant it with: %s",
			ref.Name, s.grantCommand(namespace, ref.Name))}
	case apierrors.IsNotFound(read.err):
		return nil, &Problem{v1alpha1.ReasonSecretNotFound,
			fmt.Sprintf("Secret %q does not exist. Create it, with the key %q.", ref.Name, ref.Key)}
	case read.err != nil:
		return nil, &Problem{v1alpha1.ReasonSecretUnavailable, fmt.Sprintf("Secret %q could not be read: %v", ref.Name, read.err)}
	case len(read.data[ref.Key]) == 0:
		return nil, &Problem{v1alpha1.ReasonKeyMissing, fmt.Sprintf("Secret %q has no value for the key %q. Add one.", ref.Name, ref.Key)}
	}
	return read.data[ref.Key], nil
}

func (s *Secrets) read(ctx context.Context, name types.NamespacedName) secretRead {
	if cached, ok := s.recent.Get(name); ok {
		return cached.(secretRead)
	}
	var secret corev1.Secret
	err := s.reader.Get(ctx, name, &secret)
	read := secretRead{secret.Data, err}
	if ctx.Err() == nil {
		s.recent.Add(name, read, secretLifetime)
	}
	return read
}

// grantCommand needs no quoting, because the schema allows only DNS names.
func (s *Secrets) grantCommand(namespace, secret string) string {
	return fmt.Sprintf("kubectl -n %[1]s create role %[3]s --verb=get --resource=secrets --resource-name=%[2]s && "+
		"kubectl -n %[1]s create rolebinding %[3]s --role=%[3]s --serviceaccount=%[4]s",
		namespace, secret, ServiceAccount+"-secret-"+secret, s.account)
}
