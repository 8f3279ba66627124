package liveapi

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnUploadGoesToTheNextPodOnlyIfTheLastOneGotNoneOfIt(t *testing.T) {
	for taken, want := range map[int]string{0: "whole", 1: ""} {
		f := newFixture(newAuthor(t, 1, 0))
		f.wake()
		posts := 0
		f.server.transport.RegisterProtocol("http", roundTrip(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodPost {
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
			}
			if posts++; posts == 1 {
				_, err := io.ReadFull(r.Body, make([]byte, taken))
				return nil, errors.Join(err, errors.New("the pod has gone"))
			}
			return &http.Response{StatusCode: http.StatusOK, Body: r.Body}, nil
		}))
		answer, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("whole"))
		c := &call{Server: f.server, w: answer, r: request, session: f.session.DeepCopy(), timeout: shortTimeout}
		if err := c.forward(runnerRequest{route: "upload"}, "upload"); want == "" {
			require.ErrorContains(t, err, "was cut off")
		} else {
			require.NoError(t, err)
		}
		assert.Equal(t, want, answer.Body.String())
	}
}
