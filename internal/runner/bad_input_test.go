package runner

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

func TestAnArchiveCannotLeaveATurnToRun(t *testing.T) {
	events := journal.For("", &journal.Attached{SessionUID: "another"})
	events = append(events, journal.For("a", &journal.TurnAccepted{Prompt: "a"}, &journal.TurnStarted{Agent: "first"})...)
	for _, pair := range [][2]string{{"b", "a"}, {"c", "b"}} {
		events = append(events, journal.For(pair[0], &journal.TurnAccepted{Prompt: "x"}, &journal.TurnJoined{Turn: pair[1], Agent: "first"})...)
	}
	for i := range events {
		events[i].Seq, events[i].Time = int64(i+1), time.Now()
	}
	lines, err := journal.Encode(events)
	require.NoError(t, err)
	stage, err := journal.NewStage(t.TempDir())
	require.NoError(t, err)
	defer stage.Close()
	require.NoError(t, stage.Add(lines))

	assert.ErrorContains(t, stage.Check(), `turn "c" joins one that it cannot join`)
}

func TestAServerThatBreaksOnAnImageDoesNotWedgeTheSession(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"502": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "Provider returned error", http.StatusBadGateway)
		},
		"drop": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"an error in the stream": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: {\"error\":{\"message\":\"bad input\"}}\n\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				if bytes.Contains(body, []byte("data:image")) {
					fail(w, r)
				} else {
					s.model.ServeHTTP(w, r)
				}
			}))
			t.Cleanup(server.Close)
			s.want.Binding.Providers[0].BaseURL = server.URL + "/v1"
			s.want.Turns = []link.Turn{{Name: "one", Prompt: "one", Attachments: []conversation.FileRef{s.stored("a.png", blankPNG(t, 30, 20))}}}
			s.apply()

			turn := s.finished("one")
			assert.Equal(t, conversation.Done, turn.Reason, turn.Message)
			assert.Contains(t, fmt.Sprint(turn.Warnings), "a.png")
			s.nextTurnWorks()
		})
	}
}
