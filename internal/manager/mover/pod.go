package mover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"parley.dev/parley/internal/manager/dialer"
)

const (
	readyPoll = 10 * time.Millisecond
	maxPoll   = 250 * time.Millisecond
	// readyPatience is how long a pod that has an address may take to answer.
	readyPatience = 2 * time.Minute
	// silence is how long a transfer may stand still. A pod is silent while it checks a long journal, or syncs its volume.
	silence = 10 * time.Minute
)

var (
	errPod      = errors.New("the transfer with the pod failed")
	errNotReady = errors.New("it is not ready")
	errSilent   = fmt.Errorf("%w: nothing moved for %s", errPod, silence)
)

// send returns only an answer of 200.
func (m *Mover) send(ctx context.Context, pod dialer.Target, method, route string, body io.Reader) (*http.Response, error) {
	request, err := pod.Request(ctx, method, route, body)
	if err != nil {
		return nil, err
	}
	response, err := m.Pods.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w: %w", errPod, errNotReady, err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusServiceUnavailable {
		return nil, fmt.Errorf("%w: %w", errPod, errNotReady)
	}
	// The answer's text may name a file.
	return nil, fmt.Errorf("%w: it answered %s, and its log has the cause", errPod, response.Status)
}

// sendWhenReady waits for a pod whose containers are still starting.
func (m *Mover) sendWhenReady(ctx context.Context, pod dialer.Target, method, route string, body []byte) (*http.Response, error) {
	for deadline, wait := time.Now().Add(readyPatience), readyPoll; ; wait = min(wait*9/8, maxPoll) {
		response, err := m.send(ctx, pod, method, route, bytes.NewReader(body))
		if !errors.Is(err, errNotReady) || time.Now().After(deadline) {
			return response, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// flow counts the bytes of a transfer, and ends it if they stop.
type flow struct {
	source io.Reader
	moved  *atomic.Int64
	alarm  *time.Timer
	// failed has the source's error. An HTTP transport may still be reading when its request has ended.
	failed atomic.Pointer[error]
}

// newFlow returns a context for the transfer. The caller sets the source, and must call stop.
func newFlow(ctx context.Context, moved *atomic.Int64) (_ context.Context, _ *flow, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	f := &flow{moved: moved, alarm: time.AfterFunc(silence, func() { cancel(errSilent) })}
	return ctx, f, func() {
		f.alarm.Stop()
		cancel(nil)
	}
}

func (f *flow) Read(p []byte) (int, error) {
	n, err := f.source.Read(p)
	f.moved.Add(int64(n))
	f.alarm.Reset(silence)
	if err != nil && !errors.Is(err, io.EOF) {
		f.failed.Store(&err)
	}
	return n, err
}

// sourceError is nil unless a read has failed.
func (f *flow) sourceError() error {
	if err := f.failed.Load(); err != nil {
		return *err
	}
	return nil
}
