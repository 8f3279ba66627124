package external_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/test/model"
)

// asked waits for the nth time that the caller is given calls, and returns a result for each.
func asked(s *harnesstest.Session, n int) *link.Results {
	s.Await("calls for the caller", func(o *link.Observed) bool {
		for _, turn := range o.Journal.Turns {
			require.Empty(s.T, turn.Reason, "the turn has ended: %s %s", turn.Message, turn.Output)
		}
		return len(s.Events(live.CallerAsked)) >= n
	})
	results := &link.Results{}
	for _, call := range s.Events(live.CallerAsked)[n-1].Wait.Calls {
		results.Results = append(results.Results, live.CallerResult{CallID: call.ID, Output: call.Name + string(call.Input)})
	}
	return results
}

func TestCallerRunsItsToolsAndReplacesThemInMidTurn(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Script("Go.",
			model.Reply{Calls: []model.Call{call("weather", map[string]string{"in": "Oslo"}), call("weather", map[string]string{"in": "Rome"})}},
			model.Reply{Calls: []model.Call{call("transfer", map[string]string{})}},
			model.Reply{Calls: []model.Call{call("refund", map[string]string{})}},
			model.Reply{Text: "Done."})
		tools := &live.CallerTools{Functions: []live.Function{{Name: "weather"}, {Name: "transfer"}}}
		s.Post(link.Post{Turn: &link.Turn{Name: "turn-1", Prompt: "Go."}, CallerTools: tools})

		s.Post(link.Post{Results: asked(s, 1)})
		handoff := asked(s, 2)
		handoff.Tools = &live.CallerTools{Functions: []live.Function{{Name: "refund"}}, Instructions: "You handle refunds."}
		s.Post(link.Post{Results: handoff})
		refund := asked(s, 3)
		assert.Contains(t, s.LastRequest().System, "You handle refunds.")
		assert.NotRegexp(t, "weather", s.LastRequest().Tools)
		s.Post(link.Post{Results: refund})

		assert.Equal(t, "Done.", s.Finished().Output)
		assert.Equal(t, []string{`weather{"in":"Oslo"}`, `weather{"in":"Rome"}`, "transfer{}", "refund{}"}, told(s))
		assert.Equal(t, "uccttctct", shape(s))
		assert.NotRegexp(t, `\[Parley|parley_refused|"is_error":true`, string(s.LastRequest().Body))
		assertEachCallHasOneResult(t, s, 4)
	})
}
