package journal

import "parley.dev/parley/internal/protocol/link"

// CheckedOut says that the workspace got its first checkout, or that the checkout moved.
type CheckedOut link.Checkout

// CheckoutFollowed says that a turn has compared the checkout with the repository, whether or not it moved.
type CheckoutFollowed struct {
	// Commit is the checkout's. It changes with no move when the agent has pushed.
	Commit string `json:"commit"`
	// Tip is where the revision was last seen.
	Tip string `json:"tip"`
}

// Following is what the next turn needs, beside the checkout, to follow the revision.
type Following struct {
	Tip string
	// Seq is the number of the last CheckoutFollowed.
	Seq int64
	// inherited is true from when a session takes over another's checkout until it names a revision of its own.
	inherited bool
}

// RevisionFor returns what the checkout follows in a turn. A fork or an import has no revision in its spec, and keeps the original's.
func (s *State) RevisionFor(t *Turn) string {
	if t.Revision == "" && s.Following.inherited {
		return s.Checkout.Revision
	}
	return t.Revision
}

func (s *State) foldFollowed(t *Turn, e *Event, followed *CheckoutFollowed) {
	t.FollowDue = false
	// A turn that is read back by itself finds no checkout.
	if s.Checkout == nil {
		return
	}
	s.Checkout = &CheckedOut{Repository: s.Checkout.Repository, Revision: s.Checkout.Revision, Commit: followed.Commit}
	s.Following = Following{Tip: followed.Tip, Seq: e.Seq, inherited: s.Following.inherited && t.Revision != s.Checkout.Revision}
}

func (b *CheckedOut) plausible(*Event) bool {
	return len(b.Repository) <= 2048 && len(b.Revision) <= 255 && len(b.Commit) <= 64
}

func (b *CheckoutFollowed) plausible(*Event) bool { return len(b.Commit) <= 64 && len(b.Tip) <= 64 }
