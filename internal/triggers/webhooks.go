package triggers

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

// specVersion identifies one version of one trigger's spec.
type specVersion struct {
	uid        types.UID
	generation int64
}

func versionOf(trigger *plan.Trigger) specVersion {
	return specVersion{trigger.UID, trigger.Generation}
}

// compiler compiles each version of a spec once. Its error is a *Problem.
type compiler[T any] struct {
	compile func(*v1alpha1.AgentTriggerSpec) (T, error)
	recent  *cache.LRUExpireCache
}

type compiled[T any] struct {
	value T
	err   error
}

func newCompiler[T any](compile func(*v1alpha1.AgentTriggerSpec) (T, error)) compiler[T] {
	return compiler[T]{compile, cache.NewLRUExpireCache(1024)}
}

func (c compiler[T]) get(trigger *plan.Trigger) (T, error) {
	if cached, ok := c.recent.Get(versionOf(trigger)); ok {
		return cached.(compiled[T]).value, cached.(compiled[T]).err
	}
	value, err := c.compile(&trigger.Spec)
	if err != nil {
		err = &Problem{v1alpha1.ReasonSpecInvalid, err.Error()}
	}
	c.recent.Add(versionOf(trigger), compiled[T]{value, err}, time.Hour)
	return value, err
}

// webhooks is the Source of triggers that have a webhook.
type webhooks struct {
	secrets *Secrets
	hooks   compiler[*event.Webhook]
}

func newWebhooks(secrets *Secrets) *webhooks {
	return &webhooks{secrets, newCompiler(event.CompileWebhook)}
}

func (w *webhooks) verifier(ctx context.Context, trigger *plan.Trigger) (event.Verifier, error) {
	hook, err := w.hooks.get(trigger)
	if err != nil {
		return nil, err
	}
	ref := cmp.Or(trigger.Spec.Webhook.SigningSecretRef, trigger.Spec.Webhook.TokenSecretRef)
	secret, err := w.secrets.Get(ctx, trigger.Namespace, *ref)
	if err != nil {
		return nil, err
	}
	verify, err := hook.Verifier(secret)
	if err != nil {
		return nil, invalidKey(*ref, err)
	}
	return verify, nil
}

func invalidKey(ref v1alpha1.KeyRef, cause error) error {
	return &Problem{v1alpha1.ReasonKeyInvalid, fmt.Sprintf("The key %q of Secret %q cannot be used: %v", ref.Key, ref.Name, cause)}
}

func (w *webhooks) Check(ctx context.Context, trigger *plan.Trigger) error {
	_, err := w.verifier(ctx, trigger)
	return err
}

func (w *webhooks) Authenticate(ctx context.Context, trigger *plan.Trigger, header http.Header, body []byte) error {
	verify, err := w.verifier(ctx, trigger)
	if err != nil {
		return err
	}
	return verify(header, body)
}

func (w *webhooks) Receive(_ context.Context, trigger *plan.Trigger, header http.Header, body []byte) (event.Work, error) {
	hook, err := w.hooks.get(trigger)
	if err != nil {
		return event.Work{}, err
	}
	return hook.Work(header, body)
}
