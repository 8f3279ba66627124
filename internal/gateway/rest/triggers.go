package rest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// An AgentTrigger without its prompt and its lists of runs.
type trigger struct {
	ID     resourceName       `json:"id"`
	Source v1alpha1.RunSource `json:"source"`
	// A schedule's times.
	Cron     string `json:"cron,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	// The address of a forge's repository.
	Repository string `json:"repository,omitempty"`
	// Where a webhook's or a forge's events are to be sent.
	URL     string `json:"url,omitempty"`
	AgentID string `json:"agent_id"`
	// The user to whom the trigger's sessions are private.
	Owner string `json:"owner,omitempty"`
	// If this is false and there is no problem, the trigger program has not checked the present spec yet.
	Ready   bool   `json:"ready"`
	Problem *stall `json:"problem,omitempty"`
	// Why outcomes do not reach the forge or the URL in spec.notify.
	ReportProblem *stall       `json:"report_problem,omitempty"`
	Suspended     bool         `json:"suspended"`
	NextRunAt     *metav1.Time `json:"next_run_at,omitempty"`
	// How many runs are at work.
	Active int32 `json:"active"`
	// How many runs have not started.
	Waiting     int32       `json:"waiting"`
	LastOutcome *triggerRun `json:"last_outcome,omitempty"`
}

// One event of a trigger, and what came of it.
type triggerRun struct {
	ID resourceName `json:"id"`
	// What set the run off. It may quote the event, so show it as text.
	Event string            `json:"event,omitempty"`
	Phase v1alpha1.RunPhase `json:"phase"`
	// Why the run waits, failed or was skipped, as one word.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// The session that has the run's turn. It may have been deleted since.
	SessionID  string       `json:"session_id,omitempty"`
	Turn       string       `json:"turn,omitempty"`
	ReceivedAt *metav1.Time `json:"received_at,omitempty"`
	StartedAt  *metav1.Time `json:"started_at,omitempty"`
	FinishedAt *metav1.Time `json:"finished_at,omitempty"`
}

// A trigger's latest runs, newest first. Skips are listed apart, so that many of them cannot hide what ran.
type latestRuns struct {
	// +kubebuilder:validation:MaxItems=20
	Runs []triggerRun `json:"runs"`
	// +kubebuilder:validation:MaxItems=20
	Skips []triggerRun `json:"skips"`
}

type runRequest struct {
	// The body of an event, of up to 256 KiB, for a trigger that has a webhook and no owner. By default it is an empty object.
	Payload json.RawMessage `json:"payload,omitempty"`
}

// What the caller may do to a trigger.
type triggerRights struct {
	// The caller may start a run.
	Run bool `json:"run"`
}

func triggerOf(t *v1alpha1.AgentTrigger) trigger {
	spec, status := &t.Spec, &t.Status
	document := trigger{
		ID: t.Name, URL: status.URL, AgentID: spec.Session.AgentRef.Name, Owner: spec.Session.Owner,
		Suspended: spec.Suspend, NextRunAt: status.NextRunAt, Active: status.Active, Waiting: status.Waiting,
	}
	switch {
	case spec.Schedule != nil:
		document.Source, document.Cron, document.TimeZone = v1alpha1.SourceSchedule, spec.Schedule.Cron, spec.Schedule.TimeZone
	case spec.Forge != nil:
		document.Source, document.Repository = v1alpha1.SourceForge, spec.Forge.URL
	default:
		document.Source = v1alpha1.SourceWebhook
	}
	if status.ObservedGeneration == t.Generation {
		document.Ready = meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
		document.Problem, document.ReportProblem = problemOf(status, v1alpha1.ConditionReady), problemOf(status, v1alpha1.ConditionReported)
	}
	if status.LastOutcome != nil {
		document.LastOutcome = new(runOf(status.LastOutcome))
	}
	return document
}

// problemOf is nil unless the condition is false.
func problemOf(status *v1alpha1.AgentTriggerStatus, conditionType string) *stall {
	condition := meta.FindStatusCondition(status.Conditions, conditionType)
	if condition == nil || condition.Status != metav1.ConditionFalse {
		return nil
	}
	return &stall{condition.Reason, condition.Message}
}

func runOf(run *v1alpha1.RunSummary) triggerRun {
	return triggerRun{
		ID: run.Name, Event: run.Event, Phase: cmp.Or(run.Phase, v1alpha1.RunWaiting), Reason: run.Reason, Message: run.Message,
		SessionID: run.Session, Turn: run.Turn, ReceivedAt: run.ReceivedAt, StartedAt: run.StartedAt, FinishedAt: run.FinishedAt,
	}
}

func replyRun(w http.ResponseWriter, status int, run *v1alpha1.AgentTriggerRun) error {
	summary := v1alpha1.RunSummary{Name: run.Name, Event: run.Spec.Event, RunOutcome: run.Status.RunOutcome}
	if run.Spec.ReceivedAt != nil {
		summary.ReceivedAt = new(metav1.Time(*run.Spec.ReceivedAt))
	}
	return exchange.Reply(w, status, runOf(&summary))
}

func ofTrigger(method, below string, serve func(http.ResponseWriter, *http.Request, *client.Client) error) exchange.Route {
	pattern := method + " /v1/triggers/{id}" + below
	return exchange.Route{Pattern: pattern, Serve: func(w http.ResponseWriter, r *http.Request, c *client.Client) error {
		if err := checkPathNames(r); err != nil {
			return err
		}
		return serve(w, r, c)
	}}
}

func listTriggers(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	triggers, err := c.Triggers(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, list[trigger]{each(triggers.Items, triggerOf)})
}

func getTrigger(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	found, err := c.Trigger(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, triggerOf(found))
}

func getTriggerRights(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	allowed, err := c.MayRunTrigger(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, triggerRights{Run: allowed})
}

// listRuns answers from the trigger's status, so it costs the same however many runs are kept.
func listRuns(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	found, err := c.Trigger(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, latestRuns{Runs: each(found.Status.Runs, runOf), Skips: each(found.Status.Skips, runOf)})
}

func getRun(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	run, err := c.TriggerRun(r.Context(), r.PathValue("run"))
	if err != nil {
		return err
	}
	if id := r.PathValue("id"); run.Spec.Trigger.Name != id {
		message := fmt.Sprintf("trigger %q has no run %q", id, run.Name)
		return &exchange.Error{Status: http.StatusNotFound, Code: "not_found", Message: message}
	}
	return replyRun(w, http.StatusOK, run)
}

func startRun(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	key, err := idempotencyKey(r)
	if err != nil {
		return err
	}
	request, err := exchange.Decode[runRequest](w, r)
	if err != nil {
		return err
	}
	id := r.PathValue("id")
	run, err := c.RunTriggerOnce(r.Context(), id, cmp.Or(key, rand.Text()), request.Payload)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/triggers/"+id+"/runs/"+run.Name)
	return replyRun(w, http.StatusAccepted, run)
}
