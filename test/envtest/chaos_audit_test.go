package envtest

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
)

// results reads each finished turn from the journal, which has the text that a private session's status lacks.
func (s *chaosSession) results() map[string]live.Turn {
	results := map[string]live.Turn{}
	for _, event := range s.Events(parley.LogOptions{}) {
		if event.Type == live.TurnFinished {
			assert.NotContains(s.T, results, event.Turn, "%s finished a turn twice", s.Name)
			results[event.Turn] = *event.Result
		}
	}
	return results
}

// auditTurns holds the model's own record against what status said.
func (s *chaosSession) auditTurns() (failed int) {
	requests, results := s.requestsByTurn(), s.results()
	for name, turn := range s.finished {
		// The request of a turn that was cancelled may still have been on its way.
		if turn.Phase == v1alpha1.TurnCancelled && s.cancelled[name] {
			assert.Equal(s.T, s.owner, results[name].CancelledBy, "%s: turn %s", s.Name, name)
			continue
		}
		assert.Equal(s.T, s.requestsAtEnd[name], requests[name], "%s ran its finished turn %s again", s.Name, name)
		answered, known := s.finished[strings.TrimPrefix(results[name].Output, "done ")]
		switch {
		case turn.StopReason == v1alpha1.StopBudgetExceeded && s.capped:
			assert.Regexp(s.T, `^AgentBudget "b" is spent .* resets at`, results[name].Message, "%s: turn %s", s.Name, name)
		case turn.Phase != v1alpha1.TurnCompleted:
			failed++
			assert.Contains(s.T, results[name].Message, "died 3 times", "%s: turn %s", s.Name, name)
		case known && answered.Phase != v1alpha1.TurnCompleted:
			// The prompt came joined to one that had no answer, whose script the model went on with.
		case !s.cli:
			assert.Equal(s.T, cmp.Or(turn.Joined, name), cmp.Or(answered.Joined, answered.Name), "%s: turn %s has another's answer", s.Name, name)
		}
	}
	return failed
}

// auditCalls holds the tools' own record against the results that the model was given.
func (s *chaosSession) auditCalls() (unknown int) {
	volume, err := cluster.VolumeOf(s.T.Context(), s.Key(s.Get().Status.ClaimName))
	require.NoError(s.T, err)
	data, err := os.ReadFile(filepath.Join(volume, "workspace", "calls"))
	require.NoError(s.T, err)
	runs := map[string]int{}
	for _, call := range strings.Fields(string(data)) {
		runs[call]++
		assert.Equal(s.T, 1, runs[call], "%s ran the call %s twice", s.Name, call)
		allowed, _ := s.allowed.Load(call)
		assert.True(s.T, !s.gated || allowed == true, "%s ran the call %s, which nobody allowed", s.Name, call)
	}
	for _, event := range s.Events(parley.LogOptions{}) {
		if event.Type != live.ToolResult {
			continue
		}
		switch call := commandOf(string(event.Call.Input)); {
		case !event.IsError:
			assert.Equal(s.T, 1, runs[call], "%s lost the call %s", s.Name, call)
		case strings.Contains(event.Text, "call was not run"):
			assert.Zero(s.T, runs[call], "%s ran the call %s, and said that it had not", s.Name, call)
		default:
			unknown++
		}
	}
	return unknown
}

// auditSteers reads the last request, which holds the whole history.
func (s *chaosSession) auditSteers() (joined int) {
	all := cluster.Scripted.Requests(s.Provider(s.Name).Model)
	history := strings.Join(all[len(all)-1].Lines(), "\n")
	for name, turn := range s.finished {
		if turn.Joined != "" {
			joined++
			assert.Equal(s.T, 1, strings.Count(history, "<"+name+">"), "%s: the deliveries of steer %s", s.Name, name)
			assert.Equal(s.T, s.finished[turn.Joined].StopReason, turn.StopReason, "%s: steer %s did not end with its turn", s.Name, name)
		}
	}
	return joined
}
