package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"parley.dev/parley/api/live"
)

// silenceLimit is four of the server's heartbeats. A connection that is silent for longer is dead.
const silenceLimit = time.Minute

// LogOptions chooses a part of a session's log.
type LogOptions struct {
	// After is the Seq of the last event that the caller has.
	After int64
	// Turn selects one turn's events, and the session's own events while that turn is unfinished.
	Turn string
	// Follow waits for new events: until the Turn has finished, or else until the session is closed.
	Follow bool
	// OnConnection, if it is set, is called with nil whenever the stream connects, and with the cause
	// whenever Log is about to try again.
	OnConnection func(lost error)
}

// Log yields a session's events in order. If the connection is cut it goes on from where it was, so
// the caller misses none and sees none twice.
func (s *Session) Log(ctx context.Context, options LogOptions) iter.Seq2[*live.Event, error] {
	return func(yield func(*live.Event, error) bool) {
		err := reconnecting(ctx, options.OnConnection, func(connected func()) error {
			attempt, hangUp := context.WithCancel(ctx)
			defer hangUp()
			query := url.Values{
				"after": {strconv.FormatInt(options.After, 10)}, "follow": {strconv.FormatBool(options.Follow)}, "turn": {options.Turn},
			}
			response, err := s.call(attempt, http.MethodGet, "log", query, nil)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			connected()
			if options.OnConnection != nil {
				options.OnConnection(nil)
			}
			return readEvents(watchdog{response.Body, hangUp}, func(event *live.Event) bool {
				options.After = event.Seq
				return yield(event, nil)
			})
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// watchdog closes the connection when a read takes too long. The caller's time between reads does not count.
type watchdog struct {
	io.Reader
	hangUp func()
}

func (w watchdog) Read(p []byte) (int, error) {
	defer time.AfterFunc(silenceLimit, w.hangUp).Stop()
	return w.Reader.Read(p)
}

// readEvents reads the live API's server-sent events, whose data is always one line. It returns nil when the stream ends
// normally, or when visit asks to stop.
func readEvents(body io.Reader, visit func(*live.Event) bool) error {
	lines, name := bufio.NewReader(body), ""
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return errors.Join(errors.New("the log stream was interrupted"), err)
		}
		field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": "))
		switch {
		case string(field) == "event":
			name = string(value)
		case string(field) != "data":
		case name == live.StreamEnd:
			return nil
		case name == live.StreamError:
			return refusal(http.StatusOK, value)
		default:
			var event live.Event
			if err := json.Unmarshal(value, &event); err != nil {
				return &kindError{ErrInvalid, fmt.Errorf("reading an event: %w", err)}
			}
			if !visit(&event) {
				return nil
			}
		}
	}
}
