package triggers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

const maxAnswerBytes = 64 << 10

// notification is the body of a report to spec.notify, in the envelope that Standard Webhooks suggests.
type notification struct {
	Type      string           `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	Data      notificationData `json:"data"`
}

type notificationData struct {
	Namespace string `json:"namespace"`
	Trigger   string `json:"trigger"`
	Run       string `json:"run"`
	Event     string `json:"event,omitempty"`
	v1alpha1.RunOutcome
	Answer          string `json:"answer,omitempty"`
	AnswerTruncated bool   `json:"answerTruncated,omitempty"`
}

// notifier is the Reporter for spec.notify.
type notifier struct {
	secrets *Secrets
	http    *http.Client
}

func newNotifier(secrets *Secrets) (*notifier, error) {
	client, err := NewHTTPClient(nil)
	return &notifier{secrets, client}, err
}

func notifyKey(ctx context.Context, secrets *Secrets, trigger *plan.Trigger) (*standardwebhooks.Webhook, error) {
	ref := trigger.Spec.Notify.SigningSecretRef
	secret, err := secrets.Get(ctx, trigger.Namespace, ref)
	if err != nil {
		return nil, err
	}
	key, err := event.SigningKey(secret)
	if err != nil {
		return nil, invalidKey(ref, err)
	}
	return key, nil
}

func (n *notifier) Report(ctx context.Context, trigger *plan.Trigger, report Report) error {
	key, err := notifyKey(ctx, n.secrets, trigger)
	if err != nil {
		return err
	}
	run := report.Run
	body, err := json.Marshal(notification{Type: "parley.run.finished", Timestamp: run.Status.FinishedAt.UTC(), Data: notificationData{
		Namespace: run.Namespace, Trigger: trigger.Name, Run: run.Name, Event: run.Spec.Event, RunOutcome: run.Status.RunOutcome,
		Answer: clip.Head(report.Answer, maxAnswerBytes), AnswerTruncated: len(report.Answer) > maxAnswerBytes,
	}})
	if err != nil {
		return err
	}
	// Every attempt has the same id, by which the receiver can drop a repeat.
	id, now := string(run.UID), time.Now()
	signature, err := key.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, trigger.Spec.Notify.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := n.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		// The body stays out of status, or a trigger could be used to read the cluster's inner servers.
		return fmt.Errorf("the server answered with the status %d", response.StatusCode)
	}
	return nil
}
