package liveapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// postPatience is how long a post waits for the spec that it was admitted under. The manager then looks at the session again.
const postPatience = 2 * time.Second

func (s *Server) post(w http.ResponseWriter, r *http.Request, j *journal.Journal) error {
	ctx, cancel := context.WithTimeoutCause(r.Context(), postPatience, fmt.Errorf("%w, or waits for the manager", errNotYet))
	defer cancel()
	// A post is held several times over while it is decoded and stored.
	share := min(4*max(r.ContentLength, 0), maxPostedBytes)
	if s.limits.posted.Acquire(ctx, share) != nil {
		return context.Cause(ctx)
	}
	defer s.limits.posted.Release(share)
	var post link.Post
	if err := json.NewDecoder(r.Body).Decode(&post); err != nil {
		return fmt.Errorf("%w: the post was cut off: %w", errNotYet, err)
	}
	seq, err := s.Session.Post(ctx, &post)
	if err != nil {
		return err
	}
	receipt := &live.Receipt{Seq: seq}
	if post.Results != nil {
		page, err := j.Read(seq - 1)
		if err != nil {
			return err
		}
		receipt.Turn = page.Events[0].Turn
	}
	return respond(w, receipt)
}
