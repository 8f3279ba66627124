package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/internal/gateway/exchange"
)

func TestEachRouteThatTakesFilesRefusesPastItsOwnLimitUnread(t *testing.T) {
	g := newRig(t, Options{})
	for path, limit := range map[string]int64{
		"/v1/sessions/s/attachments?name=a": 32 << 20, "/v1/responses": 48 << 20, "/v1/chat/completions": 48 << 20,
		"/v1/sessions/s/files/a": 5 << 30, "/v1/sessions/s/files?unpack=true": 5 << 30,
	} {
		declared := func(length int64, headers ...string) *http.Request {
			r := request("POST "+path, iotest.ErrReader(errors.New("the body was read")), headers...)
			r.ContentLength = length
			return r
		}
		assert.Equal(t, exchange.TooLarge(limit).Message, g.refuses(declared(limit+1), 413, "request_too_large").Message)
		g.refuses(declared(1, "Origin: https://other.example"), 403, "origin_not_allowed")
		assert.Equal(t, 401, g.do(declared(limit)).Code, path)
	}
}

func TestABadUploadOrDecisionNamesWhatIsWrong(t *testing.T) {
	g := newRig(t, Options{})
	for line, param := range map[string]string{
		"POST /v1/sessions/s/attachments":                         "name",
		"POST /v1/sessions/s/attachments?name=a/b":                "name",
		"GET /v1/sessions/s/attachments/sha256:0":                 "digest",
		"POST /v1/sessions/s/files":                               "unpack",
		"POST /v1/sessions/s/files/a?unpack=true&executable=true": "executable",
		"POST /v1/sessions/s/approvals/a":                         "for_session",
	} {
		body := strings.NewReader(`{"decision":"Deny","for_session":true}`)
		assert.Equal(t, &param, g.refuses(request(line, body), 400, "invalid_request").Param)
	}
}

func TestAnUploadThatFailsIsBlamedOnItsBodyOnlyIfThatIsAtFault(t *testing.T) {
	elsewhere := errors.New("the cluster broke off")
	upload := func(body io.Reader) error {
		return exchange.Upload(httptest.NewRecorder(), request("POST /", body), 1<<20, func(body io.Reader) error {
			_, _ = io.Copy(io.Discard, body)
			return elsewhere
		})
	}
	assert.Equal(t, elsewhere, upload(strings.NewReader(strings.Repeat("a", 1<<20))))
	assert.Equal(t, exchange.TooLarge(1<<20), upload(strings.NewReader(strings.Repeat("a", 1<<20+1))))
	assert.ErrorContains(t, upload(iotest.ErrReader(io.ErrUnexpectedEOF)), "cut short")
}
