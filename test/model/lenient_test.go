package model_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/test/model"
)

func TestACLIsCallsAndResultsMustBeInPairs(t *testing.T) {
	const (
		call   = `{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"Bash","input":{}}]}`
		result = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"ok"}]}`
		late   = `{"role":"user","content":[{"type":"text","text":"Hi"},{"type":"tool_result","tool_use_id":"1","content":"ok"}]}`
		user   = `{"role":"user","content":"Hi"}`
	)
	for refusal, history := range map[string][]string{
		"^$":              {user, call, result},
		"has no result":   {user, call, user, result},
		"does not follow": {user, result},
		"used twice":      {user, call, result, call, result},
		"must come first": {user, call, late},
	} {
		server := &model.Server{}
		body := `{"model":"` + model.ForCLIs + `","messages":[` + strings.Join(history, ",") + `]}`
		server.ServeHTTP(httptest.NewRecorder(),
			httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/messages", strings.NewReader(body)))
		assert.Regexp(t, refusal, server.Requests("")[0].Refused)
	}
}
