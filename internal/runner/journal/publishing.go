package journal

import (
	"slices"
	"time"
)

// maxPullRequests is as many as a status lists. It also bounds the publications whose outcome is still to be learned.
const maxPullRequests = 32

// PublishStarted is the intent to write to a forge. It has what is needed to find the write there.
type PublishStarted struct {
	CallID     string `json:"callID"`
	Repository string `json:"repository"`
	// Head is the branch of a pull request that is opened or updated, and Number what a comment is on. One of them is set.
	Head   string `json:"head,omitempty"`
	Number int64  `json:"number,omitempty"`
	// Key is in the marker of what is written.
	Key string `json:"key"`
}

// PublishSettled says whether a write took effect. It may come in a later turn than the intent.
type PublishSettled struct {
	CallID string `json:"callID"`
	// Output is the call's result.
	Output string `json:"output"`
	Failed bool   `json:"failed,omitempty"`
	// Opened is the pull request's number, if this session opened it in its checkout's repository.
	Opened int64 `json:"opened,omitempty"`
}

// Publication is a write whose outcome is not known, or whose call may lack its result.
type Publication struct {
	PublishStarted
	Turn string
	At   time.Time
	// Outcome is nil while it is not known.
	Outcome *PublishSettled
}

// Publishing is what a session has written to forges. None of it passes to a session that takes the journal over.
type Publishing struct {
	Recent []Publication
	// PullRequests has the latest that the session opened, oldest first.
	PullRequests []int64
}

// Running reports whether a publication's call has yet to get its result.
func (s *State) Running(p *Publication) bool {
	turn := s.byName[p.Turn]
	return turn != nil && slices.Contains(turn.Running, p.CallID)
}

func (s *State) foldPublishStart(turn *Turn, e *Event, b *PublishStarted) {
	turn.publishing = append(slices.DeleteFunc(turn.publishing, func(id string) bool { return !slices.Contains(turn.Running, id) }), b.CallID)
	recent := slices.DeleteFunc(s.Publishing.Recent, func(p Publication) bool { return p.Outcome != nil && !s.Running(&p) })
	s.Publishing.Recent = appendBounded(recent, Publication{PublishStarted: *b, Turn: e.Turn, At: e.Time})
}

func (s *State) foldPublishEnd(b *PublishSettled) {
	at := slices.IndexFunc(s.Publishing.Recent, func(p Publication) bool { return p.CallID == b.CallID })
	if at >= 0 {
		s.Publishing.Recent[at].Outcome = b
	}
	if b.Opened != 0 && !slices.Contains(s.Publishing.PullRequests, b.Opened) {
		s.Publishing.PullRequests = appendBounded(s.Publishing.PullRequests, b.Opened)
	}
}

func appendBounded[T any](list []T, item T) []T {
	return append(list[max(len(list)+1-maxPullRequests, 0):], item)
}

func (b *PublishStarted) plausible(e *Event) bool { return e.Turn != "" && e.Thread == "" }
func (b *PublishSettled) plausible(*Event) bool   { return b.Opened >= 0 && b.Opened < 1<<53 }
