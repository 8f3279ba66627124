package activity

import (
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// maxMeasures is how many measures wait for a manager that is away. Past that, the oldest are lost.
const maxMeasures = 10_000

// measure notes the events that the metrics and the ledger count.
func (f *Feed) measure(s *journal.State, e *journal.Event) {
	add := func(m link.Measure) {
		m.Seq, m.Turn, m.By, m.Time = e.Seq, e.Turn, f.author, e.Time
		if s.Binding != nil {
			m.Agent = s.Binding.Agent
		}
		f.measures = append(f.measures[max(len(f.measures)+1-maxMeasures, 0):], m)
	}
	if call, ok := journal.CallOf(e.Body); ok {
		add(link.Measure{
			Kind: link.OfCall, Provider: call.Provider, Model: call.Model, Outcome: call.Failure, Took: call.FirstToken, Usage: call.Usage,
		})
	}
	switch body := e.Body.(type) {
	case *journal.Attached:
		// What an earlier session did was counted as that one's.
		f.measures, f.author = nil, ""
	case *journal.TurnStarted:
		f.author = s.Turn(e.Turn).By
	case *journal.ChainChanged:
		if body.Chain.Active > s.Chain.Active {
			left := body.Chain.Providers[s.Chain.Active]
			add(link.Measure{Kind: link.OfFallback, Provider: left.Name, Model: left.Model})
		}
	case *journal.TurnFinished:
		turn, end := s.Turn(e.Turn), link.Measure{Kind: link.OfTurn, Outcome: string(body.Reason)}
		if turn.Started() {
			end.Took = e.Time.Sub(turn.StartedAt)
		}
		// A steer is counted as a part of the turn that it joined.
		if turn.Joined == "" {
			add(end)
		}
	}
}
