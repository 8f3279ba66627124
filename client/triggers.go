package client

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/clip"
)

const (
	triggers    = "agenttriggers"
	triggerRuns = "agenttriggerruns"
	triggerKind = "AgentTrigger"
	runKind     = "AgentTriggerRun"

	// manualInfix is in the name of every run that a person starts. Admission allows 12 characters after it.
	manualInfix     = "-manual-"
	runSuffixBytes  = 12
	maxRunNameBytes = 63
)

// Trigger returns one AgentTrigger.
func (c *Client) Trigger(ctx context.Context, name string) (*v1alpha1.AgentTrigger, error) {
	return into[v1alpha1.AgentTrigger](ctx, c.request(http.MethodGet, triggers).Name(name), triggerKind)
}

// Triggers lists the AgentTriggers. The status of each has its latest runs.
func (c *Client) Triggers(ctx context.Context) (*v1alpha1.AgentTriggerList, error) {
	return into[v1alpha1.AgentTriggerList](ctx, c.request(http.MethodGet, triggers), triggerKind+"List")
}

// MayRunTrigger asks the API server whether the caller has the verb "run" on a trigger, and may create runs.
func (c *Client) MayRunTrigger(ctx context.Context, name string) (bool, error) {
	group := v1alpha1.GroupVersion.Group
	allowed, err := c.may(ctx, authorizationv1.ResourceAttributes{Verb: v1alpha1.VerbRun, Group: group, Resource: triggers, Name: name})
	if !allowed {
		return false, err
	}
	return c.may(ctx, authorizationv1.ResourceAttributes{Verb: "create", Group: group, Resource: triggerRuns})
}

// TriggerRun returns one AgentTriggerRun.
func (c *Client) TriggerRun(ctx context.Context, name string) (*v1alpha1.AgentTriggerRun, error) {
	return into[v1alpha1.AgentTriggerRun](ctx, c.request(http.MethodGet, triggerRuns).Name(name), runKind)
}

// TriggerRuns returns the runs that are kept of a trigger, newest first, without their encrypted work.
func (c *Client) TriggerRuns(ctx context.Context, trigger *v1alpha1.AgentTrigger) (runs []v1alpha1.AgentTriggerRun, err error) {
	selector := fields.OneTermEqualSelector("spec.trigger.name", trigger.Name).String()
	for next, more := "", true; more; more = next != "" {
		request := c.request(http.MethodGet, triggerRuns).Param("fieldSelector", selector).Param("limit", "250").Param("continue", next)
		page, err := into[v1alpha1.AgentTriggerRunList](ctx, request, runKind+"List")
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			if run := &page.Items[i]; run.Spec.Trigger.UID == trigger.UID {
				run.Spec.Work = nil
				runs = append(runs, *run)
			}
		}
		next = page.Continue
	}
	slices.SortStableFunc(runs, func(a, b v1alpha1.AgentTriggerRun) int {
		if a.Spec.ReceivedAt != nil && b.Spec.ReceivedAt != nil {
			return b.Spec.ReceivedAt.Compare(a.Spec.ReceivedAt.Time)
		}
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	})
	return runs, nil
}

// RunTrigger starts a run now, and does not wait for it. That takes the verb "run" on the trigger.
//
// A payload is the JSON body of an event, for a trigger that has a webhook, and may be nil. Everyone who may read runs can
// read it, so a trigger with an owner takes none.
func (c *Client) RunTrigger(ctx context.Context, name string, payload []byte) (*v1alpha1.AgentTriggerRun, error) {
	return c.RunTriggerOnce(ctx, name, rand.Text(), payload)
}

// RunTriggerOnce is RunTrigger, and is safe to repeat after any error. For as long as the run is kept, the same caller, key and
// payload give that run again.
func (c *Client) RunTriggerOnce(ctx context.Context, name, key string, payload []byte) (*v1alpha1.AgentTriggerRun, error) {
	trigger, err := c.Trigger(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := checkManualRun(trigger, payload); err != nil {
		return nil, err
	}
	user, err := c.userName(ctx)
	if err != nil {
		return nil, err
	}
	run := &v1alpha1.AgentTriggerRun{
		ObjectMeta: metav1.ObjectMeta{
			Name:            manualRunName(trigger, user, key, payload),
			Labels:          map[string]string{v1alpha1.LabelTrigger: name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: trigger.APIVersion, Kind: triggerKind, Name: name, UID: trigger.UID}},
		},
		Spec: v1alpha1.AgentTriggerRunSpec{
			Trigger: v1alpha1.TriggerRef{Name: name, UID: trigger.UID},
			Manual:  &v1alpha1.ManualRun{By: user, Payload: string(payload)},
		},
	}
	created, err := into[v1alpha1.AgentTriggerRun](ctx, c.request(http.MethodPost, triggerRuns).Body(run), runKind)
	if apierrors.IsAlreadyExists(err) {
		return c.TriggerRun(ctx, run.Name)
	}
	return created, err
}

func manualRunName(trigger *v1alpha1.AgentTrigger, user, key string, payload []byte) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", trigger.UID, user, key, payload))
	prefix := strings.TrimRight(clip.Head(trigger.Name, maxRunNameBytes-len(manualInfix)-runSuffixBytes), ".-")
	return prefix + manualInfix + strings.ToLower(base32.StdEncoding.EncodeToString(digest[:])[:runSuffixBytes])
}

func checkManualRun(trigger *v1alpha1.AgentTrigger, payload []byte) error {
	switch {
	case trigger.Spec.Forge != nil:
		return failure(ErrInvalid, "trigger %q runs only for its repository's events: redeliver one from the webhook's settings", trigger.Name)
	case len(payload) == 0:
		return nil
	case trigger.Spec.Webhook == nil:
		return failure(ErrInvalid, "trigger %q has no webhook, so it takes no payload", trigger.Name)
	case trigger.Spec.Session.Owner != "":
		return failure(ErrInvalid, "trigger %q is private, and the whole namespace could read a run's payload: send it to the webhook instead",
			trigger.Name)
	case len(payload) > v1alpha1.MaxManualPayloadBytes || bounds.StoredSize(string(payload)) > v1alpha1.MaxStoredTurnBytes/2:
		return failure(ErrInvalid, "the payload is too large for a run by hand, whose limit is %d KiB: send it to the webhook instead",
			v1alpha1.MaxManualPayloadBytes>>10)
	}
	if err := bounds.CheckText(string(payload)); err != nil {
		return failure(ErrInvalid, "the payload %w", err)
	}
	if err := json.Unmarshal(payload, new(json.RawMessage)); err != nil {
		return failure(ErrInvalid, "the payload is not JSON: %w", err)
	}
	return nil
}

// WatchTriggerRun yields a run as it is now, and then at every change, as Session.Watch does for a session.
func (c *Client) WatchTriggerRun(ctx context.Context, name string) iter.Seq2[*v1alpha1.AgentTriggerRun, error] {
	return watchNamed[*v1alpha1.AgentTriggerRun](ctx, watchTarget{c, triggerRuns, runKind, name, &v1alpha1.AgentTriggerRunList{}})
}
