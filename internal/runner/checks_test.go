package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/tools/toolkit"
	"parley.dev/parley/test/model"
)

func TestACheckNeverWaitsAndRunsOnceForAnInput(t *testing.T) {
	r := &Runner{tasks: tasks{ctx: t.Context(), news: make(chan struct{}, 1)}}
	var c check
	runs, results := 0, make(chan error)
	ask := func(input string) (bool, error) {
		return r.runCheck(&c, sha256.Sum256([]byte(input)), func(context.Context) error {
			runs++
			return <-results
		})
	}
	pending := func(input string) {
		t.Helper()
		done, err := ask(input)
		require.NoError(t, err)
		require.False(t, done)
	}
	end := func(err error) {
		results <- err
		<-c.done
	}

	pending("one")
	pending("one")
	pending("two")
	end(context.Canceled)
	pending("one")
	faulty := errors.New("faulty")
	end(faulty)
	for range 2 {
		done, err := ask("one")
		assert.True(t, done)
		assert.Equal(t, faulty, err, "the result of a task that was stopped does not count")
	}
	assert.Equal(t, 2, runs)
}

func TestASchemaPastALimitRejectsOnlyItsOwnTurn(t *testing.T) {
	s := newSession(t)
	s.script("fit", model.Reply{Text: `{"a": 1}`})
	s.want.Turns = []link.Turn{
		{Name: "large", Prompt: "large", OutputSchema: []byte(`{"prefixItems":[{}` + strings.Repeat(",{}", 20_000) + "]}")},
		{Name: "fit", Prompt: "fit", OutputSchema: []byte(`{"required":["a"]}`)},
	}
	s.apply()

	assert.Equal(t, conversation.Rejected, s.finished("large").Reason)
	assert.Contains(t, s.finished("large").Message, "more than 5,000 subschemas")
	assert.JSONEq(t, `{"a": 1}`, string(s.finished("fit").Structured))
	assert.Len(t, s.prompts(), 1)
}

func TestAPluginsSchemaIsCheckedInATaskAndStallsTheSessionUntilItIsFixed(t *testing.T) {
	s := newSession(t)
	file := secret("plugin")
	mount := func(kind string) {
		s.mountKey(file, `{"name": "p", "virtualTools": [{"name": "t", "description": "d", "responseTemplate": "r",
			"parameters": {"type": "object", "properties": {"a": {"type": "`+kind+`"}}}}]}`)
	}
	mount("strung")
	s.want.Binding.Toolkit.Plugins = []link.PluginSource{{File: file}}

	s.send("one")
	problem := s.await("the stall", func(o *link.Observed) bool { return o.Problem != nil }).Problem
	assert.Equal(t, link.PluginInvalid, problem.Reason)
	assert.Contains(t, problem.Message, "not a JSON Schema")
	assert.NoError(t, toolkit.Check(s.want.Binding, s.runner.mounts()), "the goroutine that decides compiles no schema")

	mount("string")
	assert.Equal(t, conversation.Done, s.finished("one").Reason)
}
