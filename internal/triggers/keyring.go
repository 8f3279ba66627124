package triggers

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/internal/triggers/plan"
)

const (
	keySecret = ServiceAccount
	keyField  = "key"
	keyBytes  = 32
)

// keyring keeps the program's key in a Secret of its own namespace. If that is deleted, a running replica puts it back.
type keyring struct {
	secrets   *Secrets
	writer    client.Writer
	namespace string

	mu   sync.Mutex
	last []byte
}

func (k *keyring) current(ctx context.Context) (*key, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := types.NamespacedName{Namespace: k.namespace, Name: keySecret}
	read := k.secrets.read(ctx, name)
	if apierrors.IsNotFound(read.err) {
		if err := k.create(ctx); err != nil {
			return nil, fmt.Errorf("creating Secret %s: %w", name, err)
		}
		// Another replica may have come first.
		k.secrets.recent.Remove(name)
		read = k.secrets.read(ctx, name)
	}
	switch {
	case read.err == nil && len(read.data[keyField]) >= keyBytes:
		k.last = read.data[keyField]
	case read.err == nil:
		return nil, fmt.Errorf("the key %q of Secret %s must have %d bytes: delete the Secret, and a new one is made", keyField, name, keyBytes)
	case k.last == nil:
		return nil, fmt.Errorf("reading Secret %s: %w", name, read.err)
	}
	return newKey(k.last)
}

func (k *keyring) create(ctx context.Context) error {
	value := k.last
	if value == nil {
		value = make([]byte, keyBytes)
		_, _ = rand.Read(value) // it never fails
	}
	return client.IgnoreAlreadyExists(k.writer.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: k.namespace, Name: keySecret}, Immutable: new(true), Data: map[string][]byte{keyField: value},
	}))
}

// key encrypts the work of runs, and makes the names of private sessions.
type key struct {
	work  cipher.AEAD
	names []byte
}

func newKey(secret []byte) (*key, error) {
	derived, err := hkdf.Key(sha256.New, secret, nil, "parley triggers", 2*keyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:keyBytes])
	if err != nil {
		return nil, err
	}
	work, err := cipher.NewGCMWithRandomNonce(block)
	return &key{work: work, names: derived[keyBytes:]}, err
}

// seal binds the work to its run, so that it cannot be copied into a run of another trigger.
func (k *key) seal(run *plan.Run, work plan.Work) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(work); err != nil {
		return nil, err
	}
	return k.work.Seal(nil, nil, plain.Bytes(), identity(run)), nil
}

func (k *key) open(run *plan.Run) (work plan.Work, ok bool) {
	plain, err := k.work.Open(nil, nil, run.Spec.Work, identity(run))
	return work, err == nil && json.Unmarshal(plain, &work) == nil
}

func identity(run *plan.Run) []byte { return []byte(string(run.Spec.Trigger.UID) + "/" + run.Name) }
