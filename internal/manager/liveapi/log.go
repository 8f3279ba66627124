package liveapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	api "parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/sse"
)

const (
	// sleepingPollInterval is how often a follower of a sleeping session looks for a pod.
	sleepingPollInterval = 200 * time.Millisecond
	// hibernatedPollInterval is how often a follower of a hibernated session looks whether it was deleted. A change wakes it at once.
	hibernatedPollInterval = 2 * time.Second
	// maxEventBytes is above the largest event, even if JSON escapes every byte of it.
	maxEventBytes = 128 << 20
)

// A stream goes on after these.
var (
	errInterrupted = errors.New("the runner's answer was cut off")
	errCaughtUp    = errors.New("the follower has all that the snapshot holds")
)

// stream is one reader of a log. When the session's pod is replaced, or the session hibernates or wakes, it resumes from the
// last event that it sent.
type stream struct {
	*call
	after  int64
	turn   string
	follow bool
	out    *sse.Stream
	// exhausted is the last snapshot that a follower has read to its end.
	exhausted v1alpha1.Snapshot
}

func (c *call) log() (err error) {
	s := &stream{call: c, turn: c.r.URL.Query().Get("turn"), out: sse.NewStream(c.w)}
	defer s.out.Close()
	// A browser that reconnects sends its first URL again, so the header wins.
	if s.after, err = number("after", cmp.Or(c.r.Header.Get("Last-Event-ID"), c.r.URL.Query().Get("after")), 0, 0, math.MaxInt64); err != nil {
		return err
	}
	if s.follow, err = c.flag("follow", false); err != nil {
		return err
	}
	switch err := c.explain(s.run()); {
	case err == nil:
		s.out.End(sse.Event{Name: api.StreamEnd, Data: []byte("{}")})
	case !s.out.Begun():
		return err
	default:
		status, _ := json.Marshal(statusOf(err)) // it has nothing that JSON cannot hold
		s.out.End(sse.Event{Name: api.StreamError, Data: status})
	}
	return nil
}

func (s *stream) run() error {
	for since := time.Now(); ; {
		closed := s.session.Status.Phase == v1alpha1.SessionClosed
		if closed && s.follow && s.turn == "" && s.out.Begun() && s.after >= s.session.Status.JournalSequence && !s.inBucket() {
			return nil
		}
		read := s.readRunner
		if s.inBucket() {
			read = s.readBucket
		}
		err := read(s.follow && (!closed || s.turn != ""))
		behind := s.behind() && !errors.Is(err, errCaughtUp)
		switch {
		case errors.Is(err, errInterrupted), errors.Is(err, errCaughtUp):
			since = time.Now()
		case !errors.Is(err, errNotReady):
			return err
		case !behind:
			since = time.Now()
			s.begin()
		case time.Since(since) > s.timeout:
			return s.timeoutError(err)
		case time.Since(since) > sse.HeartbeatInterval:
			s.begin()
		}
		wait := sleepingPollInterval
		if errors.Is(err, errCaughtUp) {
			wait = hibernatedPollInterval
		} else if behind || s.session.Status.PodName != "" {
			wait = pollInterval
		}
		if err := s.pause(wait); err != nil {
			return err
		}
	}
}

func (s *stream) inBucket() bool { return s.session.Status.Snapshot() != nil }

func (s *stream) readRunner(follow bool) error {
	query := url.Values{"after": {strconv.FormatInt(s.after, 10)}, "turn": {s.turn}, "follow": {strconv.FormatBool(follow)}}
	response, err := s.try(runnerRequest{route: "log", query: query}, nil, s.behind())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return s.copy(response.Body)
}

// readBucket sends what the snapshot has. If a follower is to wait for more, it returns errCaughtUp.
func (s *stream) readBucket(follow bool) error {
	snapshot := *s.session.Status.Snapshot()
	if follow && snapshot == s.exhausted {
		return errCaughtUp
	}
	return s.readHistory(s.turn, func(h *storedHistory) error {
		span, err := h.Span(s.r.Context(), s.turn)
		if err != nil {
			return err
		}
		err = h.Log(s.r.Context(), span, s.after, func(batch []history.Event, through int64) error {
			defer h.yield(s.w)()
			return s.sendBatch(batch, through)
		})
		if err != nil || !follow || span.Last != 0 {
			return err
		}
		s.exhausted = snapshot
		return errCaughtUp
	})
}

func (s *stream) sendBatch(batch []history.Event, through int64) error {
	s.begin()
	for _, event := range batch {
		if err := s.queue(event.Seq, event.Type, event.JSON); err != nil {
			return err
		}
	}
	s.after = through
	return s.out.Flush()
}

func (s *stream) queue(seq int64, eventType string, event []byte) error {
	return s.out.Queue(sse.Event{ID: strconv.FormatInt(seq, 10), Name: eventType, Data: event})
}

// behind reports whether the journal may hold something for this reader. If not, a follower is no
// reason for a session to have a pod.
func (s *stream) behind() bool {
	status := &s.session.Status
	turn := status.Turn(s.turn)
	return !s.follow || status.Phase == v1alpha1.SessionClosed || s.after < status.JournalSequence ||
		s.turn != "" && (turn == nil || turn.Phase.Finished())
}

// copy passes on a runner's answer. One that was cut is errInterrupted.
func (s *stream) copy(answer io.Reader) error {
	s.begin()
	for lines := frame.NewReader(answer, maxEventBytes); ; {
		line, err := frame.Read[link.LogLine](lines)
		switch {
		case err != nil:
			return errInterrupted
		case line.Error != "":
			return refusal(http.StatusUnprocessableEntity, "the log cannot be read past event %d: %s", s.after, line.Error)
		case line.End:
			return nil
		}
		// A line with no event ends a page.
		s.after = line.Through
		if line.Event == nil {
			err = s.out.Flush()
		} else {
			err = s.queue(line.Through, line.Type, line.Event)
		}
		if err != nil {
			return err
		}
	}
}

// begin starts with a heartbeat, so that a proxy which waits for the body passes the headers on.
func (s *stream) begin() {
	if !s.out.Begun() {
		s.out.Heartbeat()
	}
}
