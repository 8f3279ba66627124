package liveapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/archive"
	"parley.dev/parley/internal/protocol/history"
)

const (
	defaultPage, maxPage = 200, 1000
	// wakeInterval is well within the time that one Wake keeps a pod.
	wakeInterval = 10 * time.Second
)

var delegateID = regexp.MustCompile(`^d-[a-z0-9]{1,61}$`)

// number reads a parameter that must be a whole number within bounds.
func number(name, text string, fallback, least, most int64) (int64, error) {
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, refusal(http.StatusBadRequest, "%s must be a whole number from %d to %d, not %.40q", name, least, most, text)
	}
	return n, nil
}

func (c *call) flag(name string, fallback bool) (bool, error) {
	text := c.r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, refusal(http.StatusBadRequest, "%s must be true or false, not %.40q", name, text)
	}
	return value, nil
}

func (c *call) transcript() error {
	after, badAfter := number("after", c.r.URL.Query().Get("after"), 0, 0, math.MaxInt64)
	limit, badLimit := number("limit", c.r.URL.Query().Get("limit"), defaultPage, 1, maxPage)
	if err := errors.Join(badAfter, badLimit); err != nil {
		return err
	}
	query := url.Values{"after": {strconv.FormatInt(after, 10)}, "limit": {strconv.FormatInt(limit, 10)}}
	if id := c.r.URL.Query().Get("delegate"); delegateID.MatchString(id) {
		query.Set("delegate", id)
	} else if id != "" {
		return refusal(http.StatusBadRequest, "delegate must be a child's id, such as d-k3v9x2m7q1, not %.40q: the summary lists them", id)
	}
	return c.read(runnerRequest{route: "transcript", query: query}, func(ctx context.Context, h *storedHistory, send history.Send) error {
		return h.Transcript(ctx, query.Get("delegate"), after, limit, send)
	})
}

func (c *call) summary() error {
	return c.read(runnerRequest{route: "summary"}, recallDocument(history.Summary))
}

func (c *call) turn() error {
	name := c.r.PathValue("turn")
	req := runnerRequest{route: "turn", query: url.Values{"turn": {name}}}
	return c.read(req, func(ctx context.Context, h *storedHistory, send history.Send) error { return h.Turn(ctx, name, send) })
}

func (c *call) files() error {
	path := c.r.PathValue("path")
	if len(path) > api.MaxPathBytes {
		return refusal(http.StatusBadRequest, "a path may have at most %d bytes", api.MaxPathBytes)
	}
	if err := c.requireWorkspace(); err != nil {
		return err
	}
	// Its Agent may have lost its workspace since the session went to sleep.
	c.needsSandbox = true
	return c.relay(runnerRequest{route: "files", query: url.Values{"path": {path}}})
}

func (c *call) requireWorkspace() error {
	if agent := c.session.Status.Agent; agent == nil || !agent.Workspace {
		return refusal(http.StatusNotFound, "session %q is not bound to an agent that has a workspace", c.session.Name)
	}
	return nil
}

func (c *call) export() error {
	status := &c.session.Status
	// Starting a sandbox takes a new pod, which a session that has never had files is spared.
	mayHaveFiles := (status.Workspace != nil || status.Usage != nil && status.Usage.ToolCalls > 0) &&
		c.session.Spec.Storage.Type != v1alpha1.StorageEphemeral
	c.needsSandbox = mayHaveFiles || status.Agent != nil && status.Agent.Workspace
	err := c.relayExport()
	// Status does not show a copy into the workspace, so only the runner knows of one.
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok && refused.ErrStatus.Code == http.StatusPreconditionFailed {
		c.needsSandbox = true
		return c.relayExport()
	}
	return err
}

func (c *call) relayExport() error {
	spec, err := json.Marshal(c.session.Portable())
	if err != nil {
		return err
	}
	manifest, err := json.Marshal(archive.Manifest{
		Session: c.session.Name, ExportedAt: time.Now().UTC(), Spec: spec, Workspace: c.needsSandbox,
	})
	if err != nil {
		return err
	}
	ifNoFiles := !c.needsSandbox && c.session.Spec.Storage.Type != v1alpha1.StorageEphemeral
	query := url.Values{"ifNoFiles": {strconv.FormatBool(ifNoFiles)}}
	return c.relay(runnerRequest{method: http.MethodPost, route: "export", query: query, body: manifest})
}

func (c *call) importArchive() (err error) {
	status := &c.session.Status
	if status.TurnCount > 0 || len(c.session.Spec.Turns) > 0 || c.session.Spec.Closed || c.session.Spec.Suspend {
		return refusal(http.StatusConflict, "an archive can be imported only into an open session that has no turns")
	}
	if c.session.Spec.Storage.ExistingSnapshot != "" {
		return refusal(http.StatusConflict, "session %q has its history from storage.existingSnapshot, so it takes no archive", c.session.Name)
	}
	if err := c.requireScope(); err != nil {
		return err
	}
	if c.needsSandbox, err = c.flag("workspace", true); err != nil {
		return err
	}
	c.needsSandbox = c.needsSandbox &&
		(c.session.Spec.Storage.Type != v1alpha1.StorageEphemeral || status.Agent != nil && status.Agent.Workspace)
	return c.forward(runnerRequest{route: "import", query: url.Values{"workspace": {strconv.FormatBool(c.needsSandbox)}}}, "import")
}

func (c *call) relay(req runnerRequest) error {
	response, err := c.ask(req)
	if err != nil {
		return err
	}
	defer c.keepAwake()()
	return c.copyResponse(response)
}

func (c *call) copyResponse(response *http.Response) error {
	defer response.Body.Close()
	for _, name := range []string{"Content-Type", "Content-Length"} {
		if value := response.Header.Get(name); value != "" {
			c.w.Header().Set(name, value)
		}
	}
	if _, err := io.Copy(c.w, response.Body); err != nil {
		// Only a broken connection can now tell the caller that the answer is not whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// keepAwake keeps the pod until the function that it returns is called. A read that is over within
// wakeInterval does not call Wake, unless the pod could be removed before then. A read of files always does,
// because its mark also holds off the TTL and autoscalers.
func (c *call) keepAwake() (release func()) {
	session, ticker, released := c.session, time.NewTicker(wakeInterval), make(chan struct{})
	keep := func() { _ = c.Wake(c.r.Context(), session, c.mark()) } // the read may still finish in time
	last := session.Status.LastActivityAt
	if c.needsSandbox || last == nil || time.Until(last.Add(session.Spec.IdleTimeout.Duration)) < 2*wakeInterval {
		keep()
	}
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				keep()
			case <-released:
				return
			}
		}
	}()
	return func() { close(released) }
}
