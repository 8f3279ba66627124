package liveapi

import (
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/inbox"
)

func (c *call) attach() error {
	query := url.Values{}
	if c.r.URL.Query().Has("digest") {
		query.Set("digest", c.r.URL.Query().Get("digest"))
		if err := checkDigest(query.Get("digest")); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.declareSize(query, "an attachment", api.MaxAttachmentBytes), c.requireOpen()); err != nil {
		return err
	}
	return c.forward(runnerRequest{route: "attachments", query: query}, "upload")
}

func (c *call) attachment() error {
	digest := c.r.PathValue("digest")
	if err := checkDigest(digest); err != nil {
		return err
	}
	c.w.Header().Set("Content-Disposition", "attachment")
	return c.relay(runnerRequest{route: "attachment", query: url.Values{"digest": {digest}}})
}

func checkDigest(digest string) error {
	if err := inbox.CheckDigest(digest); err != nil {
		return refusal(http.StatusBadRequest, "%v", err)
	}
	return nil
}

// copyIn copies a file, or with unpack the entries of a tar, into the workspace.
func (c *call) copyIn() error {
	path := c.r.PathValue("path")
	unpack, err := c.flag("unpack", false)
	if err != nil {
		return err
	}
	modeText := c.r.URL.Query().Get("mode")
	mode, err := strconv.ParseUint(cmp.Or(modeText, "644"), 8, 9)
	switch {
	case err != nil:
		return refusal(http.StatusBadRequest, "mode must be an octal number from 0 to 777, not %.40q", modeText)
	case unpack && modeText != "":
		return refusal(http.StatusBadRequest, "mode does not go with unpack, because a tar has its own modes")
	case len(path) > api.MaxPathBytes:
		return refusal(http.StatusBadRequest, "a path may have at most %d bytes", api.MaxPathBytes)
	case !unpack && (path == "" || strings.HasSuffix(path, "/")):
		return refusal(http.StatusBadRequest, "the path must end in the file's name, or unpack must be true for a tar")
	}
	limit := int64(api.MaxCopyBytes)
	// The kubelet evicts a pod whose emptyDir outgrows its size, and the session would be lost.
	if storage := c.session.Spec.Storage; storage.Type == v1alpha1.StorageEphemeral {
		limit = min(limit, storage.Size.Value()/2)
	}
	query := url.Values{
		"path": {path}, "unpack": {strconv.FormatBool(unpack)}, "mode": {strconv.FormatUint(mode, 10)}, "limit": {strconv.FormatInt(limit, 10)},
	}
	if err := cmp.Or(c.declareSize(query, "a copy into this session", limit), c.requireOpen()); err != nil {
		return err
	}
	if err := c.awaitWorkspace(); err != nil {
		return err
	}
	c.needsSandbox = true
	return c.forward(runnerRequest{route: "upload", query: query}, "copy")
}

// declareSize passes on the size that the caller gave, as a parameter or as Content-Length, if it is within a limit.
func (c *call) declareSize(query url.Values, what string, limit int64) error {
	size, err := number("size", c.r.URL.Query().Get("size"), c.r.ContentLength, 0, math.MaxInt64)
	if err != nil || size < 0 {
		return err
	}
	if size > limit {
		return refusal(http.StatusRequestEntityTooLarge, "%s may have at most %g MiB, and this has %d bytes", what, float64(limit)/(1<<20), size)
	}
	query.Set("size", strconv.FormatInt(size, 10))
	return nil
}

func (c *call) requireOpen() error {
	switch session := c.session; {
	case session.Spec.Closed || session.Status.Phase == v1alpha1.SessionClosed:
		return refusal(http.StatusConflict, "session %q is closed, and takes no more files", session.Name)
	case session.Spec.Suspend:
		return refusal(http.StatusConflict, "session %q is suspended: resume it first", session.Name)
	}
	return nil
}

// awaitWorkspace waits for a session that is starting to be bound to its agent.
func (c *call) awaitWorkspace() error {
	for deadline := time.Now().Add(c.timeout); c.session.Status.Agent == nil; {
		if stall := c.stall(); stall != nil {
			return refusal(http.StatusServiceUnavailable, "session %q has not started (%s): %s", c.session.Name, stall.Reason, stall.Message)
		}
		if time.Now().After(deadline) {
			return c.timeoutError(errNotReady)
		}
		if err := cmp.Or(c.pause(pollInterval), c.requireOpen()); err != nil {
			return err
		}
	}
	return c.requireWorkspace()
}

// forward posts the caller's body to the runner. A body can be sent only once, so a GET of the same route first waits
// until the runner can take it. If the pod goes between the two, as one may that was about to sleep, the next pod gets the body.
func (c *call) forward(req runnerRequest, what string) error {
	post := req
	post.method = http.MethodPost
	return c.retry(func() error {
		ready, err := c.try(req, nil, true)
		if err != nil {
			return err
		}
		_ = ready.Body.Close()
		defer c.keepAwake()()
		// If the body ends in an error, the transport breaks the connection, so the runner never takes a part for the whole.
		body := &lentBody{source: c.r.Body}
		response, err := c.send(post, body)
		if errors.Is(err, errNotReady) && !body.takeBack() {
			return refusal(http.StatusServiceUnavailable, "the %s was cut off: %v", what, err)
		} else if err != nil {
			return err
		}
		return c.copyResponse(response)
	})
}

// lentBody belongs to whoever claims it first: a transport, which may read after it has returned, or takeBack.
type lentBody struct {
	source io.Reader
	claim  sync.Once
	read   bool
}

func (b *lentBody) Read(p []byte) (int, error) {
	if b.claim.Do(func() { b.read = true }); !b.read {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.source.Read(p)
}

// takeBack reports whether the source is untouched. If so, it stays so.
func (b *lentBody) takeBack() bool {
	b.claim.Do(func() {})
	return !b.read
}
