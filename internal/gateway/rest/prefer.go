package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"parley.dev/parley/client"
)

const (
	defaultWaitSeconds, maxWaitSeconds = 1, 60
	// clusterTimeout is the time for the requests to the API server that come before and after the wait.
	clusterTimeout = 20 * time.Second
)

// preferredWait reads the header Prefer of RFC 7240. It is 0 for a caller who will wait for as long as it takes.
func preferredWait(r *http.Request) (time.Duration, error) {
	async, wait := false, ""
	for preference := range strings.SplitSeq(strings.Join(r.Header.Values("Prefer"), ","), ",") {
		preference, _, _ = strings.Cut(preference, ";")
		name, value, _ := strings.Cut(preference, "=")
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "respond-async":
			async = true
		case "wait":
			wait = strings.Trim(value, ` "`)
		}
	}
	if !async {
		return 0, nil
	}
	seconds, err := number("Prefer: wait", wait, 1, maxWaitSeconds)
	return time.Duration(max(seconds, defaultWaitSeconds)) * time.Second, err
}

// mayWait is for a route that waits for the session to act. It lets the caller limit that wait.
func mayWait(serve sessionRoute) sessionRoute {
	return func(w http.ResponseWriter, r *http.Request, s handle) error {
		wait, err := preferredWait(r)
		if err != nil {
			return err
		}
		if wait == 0 {
			return serve(w, r, s)
		}
		ctx, cancel := context.WithTimeout(r.Context(), wait+clusterTimeout)
		defer cancel()
		s.Session, s.async = s.WithPatience(wait), true
		return serve(w, r.WithContext(ctx), s)
	}
}

// commandStatus tells a command that has taken effect from one that is only stored.
func commandStatus(err error) (int, error) {
	if errors.Is(err, client.ErrPending) {
		return http.StatusAccepted, nil
	}
	return http.StatusOK, err
}
