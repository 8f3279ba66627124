package liveapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/protocol/link"
)

// A request that waits for a runner tries again at each change of the session, and between them at intervals that double.
// The first is short, because a runner is ready a moment after the status that says so.
const (
	firstPoll    = 2 * time.Millisecond
	pollInterval = 50 * time.Millisecond
)

// unknownRoute is what an http.ServeMux answers for a route that it lacks.
const unknownRoute = "404 page not found\n"

// errNotReady means that there is no runner that can answer now.
var errNotReady = errors.New("the session's pod is not ready")

// call is one authorized request.
type call struct {
	*Server
	w       http.ResponseWriter
	r       *http.Request
	caller  user.Info
	session *v1alpha1.AgentSession
	// timeout is how long the call waits for a runner.
	timeout               time.Duration
	needsSandbox, posting bool
}

// mark returns the annotation with which the call asks for a pod.
func (c *call) mark() string {
	switch {
	case c.posting:
		return children.AnnotationPostUntil
	case c.needsSandbox:
		return children.AnnotationTransferUntil
	}
	return children.AnnotationReadUntil
}

// runnerRequest is a request to the runner.
type runnerRequest struct {
	method, route string
	query         url.Values
	body          []byte
	// admit, if it is set, is asked before each attempt whether the session, as it is by then, takes the request.
	admit func() error
}

// ask sends a request to the runner, and retries until it is ready. It wakes a session that has no pod.
func (c *call) ask(req runnerRequest) (response *http.Response, err error) {
	err = c.retry(func() (err error) {
		if req.admit != nil {
			if err := req.admit(); err != nil {
				return err
			}
		}
		response, err = c.try(req, bytes.NewReader(req.body), true) //nolint:bodyclose // the caller closes it
		return err
	})
	return response, err
}

// retry repeats an attempt for as long as it gives errNotReady, each time with the session as it is by then.
func (c *call) retry(attempt func() error) error {
	for deadline, wait := time.Now().Add(c.timeout), firstPoll; ; {
		err := attempt()
		if !errors.Is(err, errNotReady) {
			return err
		}
		if time.Now().After(deadline) {
			return c.timeoutError(err)
		}
		version := c.session.ResourceVersion
		if err := c.pause(wait); err != nil {
			return err
		}
		wait = min(2*wait, pollInterval)
		if c.session.ResourceVersion != version {
			wait = firstPoll
		}
	}
}

func (c *call) timeoutError(cause error) error {
	advice := "Try again, or see kubectl describe agentsession " + c.session.Name
	ready := meta.FindStatusCondition(c.session.Status.Conditions, v1alpha1.ConditionReady)
	if stall := c.stall(); stall != nil {
		advice = stall.Message
	} else if ready != nil && c.session.Status.HibernationState() == v1alpha1.HibernationWaking {
		advice = "The session goes on waking from hibernation, so try again. " + ready.Message
	}
	return refusal(http.StatusServiceUnavailable, "after %s, %v. %s", c.timeout, cause, advice)
}

func (c *call) stall() *metav1.Condition {
	if conditions := c.session.Status.Conditions; meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled) {
		return meta.FindStatusCondition(conditions, v1alpha1.ConditionStalled)
	}
	return nil
}

// try sends the request once. With wake, it also has the session start a pod, so that a later try can succeed.
func (c *call) try(req runnerRequest, body io.Reader, wake bool) (*http.Response, error) {
	phase := c.session.Status.Phase
	response, err := c.send(req, body)
	// Such a session has its pod only for as long as it is read.
	if wake && (errors.Is(err, errNotReady) || phase == v1alpha1.SessionClosed || phase == v1alpha1.SessionSuspended) {
		if err := c.Wake(c.r.Context(), c.session, c.mark()); err != nil && response == nil {
			return nil, err
		}
	}
	if errors.Is(err, errNotReady) && wake {
		if permanent := c.permanentError(); permanent != nil {
			return nil, permanent
		}
	}
	return response, err
}

func (c *call) send(req runnerRequest, body io.Reader) (*http.Response, error) {
	var pod corev1.Pod
	if name := c.session.Status.PodName; name != "" {
		if err := c.Cache.Get(c.r.Context(), types.NamespacedName{Namespace: c.session.Namespace, Name: name},
			&pod); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the session's pod: %w", err)
		}
	}
	if !metav1.IsControlledBy(&pod, c.session) || pod.Status.PodIP == "" || pod.DeletionTimestamp != nil {
		return nil, errNotReady
	}
	runner := dialer.Target{PodUID: pod.UID, Address: net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(link.Port))}
	request, err := runner.Request(c.r.Context(), req.method, req.route+"?"+req.query.Encode(), body)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotReady, err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	cause, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // what there is of it will do
	if response.StatusCode == http.StatusServiceUnavailable {
		return nil, fmt.Errorf("%w: %s", errNotReady, bytes.TrimSpace(cause))
	}
	if string(cause) == unknownRoute {
		return nil, refusal(http.StatusConflict, "session %q has a pod of an earlier release, which cannot do this. "+
			"Try again when no turn is running. An Ephemeral session keeps its pod, so fork it", c.session.Name)
	}
	return nil, refusal(response.StatusCode, "%s", bytes.TrimSpace(cause))
}

// permanentError returns the reason that no runner will become ready, or nil if one may.
func (c *call) permanentError() error {
	spec, status, stall := &c.session.Spec, &c.session.Status, c.stall()
	noPod := []string{
		v1alpha1.ReasonQuotaExceeded, v1alpha1.ReasonCreateRefused, v1alpha1.ReasonClaimInUse,
		v1alpha1.ReasonSnapshotLost, v1alpha1.ReasonSnapshotTooNew, v1alpha1.ReasonSnapshotInUse, v1alpha1.ReasonRestoreFailed,
	}
	neverRan := status.JournalID == "" && spec.Storage.ExistingSnapshot == ""
	switch {
	case neverRan && (status.Phase == v1alpha1.SessionClosed || status.Phase == v1alpha1.SessionSuspended && spec.Suspend):
		return refusal(http.StatusNotFound, "session %q has never run, so it has nothing to read", c.session.Name)
	case status.JournalID != "" && status.PodName == "" && spec.Storage.Type == v1alpha1.StorageEphemeral:
		return refusal(http.StatusGone, "session %q is Ephemeral, and its history went with its pod", c.session.Name)
	case stall != nil && stall.Reason == v1alpha1.ReasonJournalUnavailable && c.needsSandbox:
		// The volume may only be full, and a shell is how it is cleaned up.
	case stall != nil &&
		(status.JournalID == "" && status.PodName == "" || strings.HasPrefix(stall.Reason, "Journal") || slices.Contains(noPod, stall.Reason)):
		return refusal(http.StatusServiceUnavailable, "session %q cannot be read (%s): %s", c.session.Name, stall.Reason, stall.Message)
	}
	return nil
}

// pause waits until the session changes, or for a time, and then reads it again.
func (c *call) pause(wait time.Duration) error {
	ctx, key := c.r.Context(), client.ObjectKeyFromObject(c.session)
	changed, stop := c.changes.after(key)
	defer stop()
	if !c.cacheIsAhead() {
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	now := &v1alpha1.AgentSession{}
	if err := c.Cache.Get(ctx, key, now); err != nil || now.UID != c.session.UID {
		// The cache may only be behind.
		now = &v1alpha1.AgentSession{}
		if err := c.Live.Get(ctx, key, now); err != nil {
			return err
		}
	}
	if now.UID != c.session.UID {
		return refusal(http.StatusNotFound, "session %q was deleted", key.Name)
	}
	if newer(now, c.session) {
		c.session = now
	}
	return nil
}

func (c *call) cacheIsAhead() bool {
	var cached v1alpha1.AgentSession
	err := c.Cache.Get(c.r.Context(), client.ObjectKeyFromObject(c.session), &cached, client.UnsafeDisableDeepCopy)
	return err == nil && cached.UID == c.session.UID && newer(&cached, c.session)
}

// newer is needed because a call begins with a session from the API server, which the cache may not have reached.
func newer(one, other *v1alpha1.AgentSession) bool {
	order, _ := resourceversion.CompareResourceVersion(one.ResourceVersion, other.ResourceVersion) // the API server wrote both
	return order > 0
}
