package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"parley.dev/parley/internal/runner/sandboxclient"
)

const (
	// maxFollowAttempts is how often the sandbox may stop under one move, and restartPatience how long it has to come back.
	maxFollowAttempts = 3
	restartPatience   = 30 * time.Second
)

// Position is how far a checkout has followed its repository.
type Position struct {
	Revision string
	// Commit is the repository's commit that the workspace was last brought to.
	Commit string
	// Tip is where the revision was last seen. It differs from Commit while the agent is on a branch of its own.
	Tip string
}

// Following asks for the checkout to be brought up to date.
type Following struct {
	Agent, Revision string
	From            Position
	// Epoch differs once an outcome has been recorded. Until then, a move that was begun is completed, and reported.
	Epoch int64
}

// Outcome is what following a revision came to.
type Outcome struct {
	Position
	// Move is empty unless the checkout has moved, and Warning unless it lacks something new. Each is whole sentences.
	Move, Warning string
}

// place is where HEAD is. The branch is empty if it is detached.
type place struct{ commit, branch string }

func (p place) String() string {
	if p.branch == "" {
		return "commit " + abbreviate(p.commit)
	}
	return fmt.Sprintf("commit %s of branch %q", abbreviate(p.commit), sanitize(p.branch, nil))
}

func abbreviate(commit string) string { return commit[:min(len(commit), 12)] }

// target is what to move to. With no ref, its commit is the hash that the session gave, which may be short.
type target struct{ ref, commit string }

func (t target) branch() string {
	if name, ok := strings.CutPrefix(t.ref, branchPrefix); ok {
		return name
	}
	return ""
}

type follower struct {
	Following
	proxy *Proxy
	box   *sandboxclient.Client

	position Position
	at       place
	// pushedPast says that origin has had a commit of the workspace's branch that comes after From.Commit.
	pushedPast bool
	// left is nil unless the checkout has moved.
	left *place
	// goal names what the checkout is to move to.
	goal string
	// passed is a new commit of the revision that the agent's own branch does not get.
	passed string
	// saved is the commit that holds the files as an interrupted move left them.
	saved string
}

// Follow moves the checkout to the revision's latest commit, or that of the agent's own branch, if that loses no work.
// It fails only if the context ends before there is anything to record. It is safe to repeat, however it ended.
func (p *Proxy) Follow(ctx context.Context, box *sandboxclient.Client, asked Following) (Outcome, error) {
	f := &follower{Following: asked, proxy: p, box: box, position: asked.From}
	err := f.follow(ctx)
	for attempt := 1; attempt < maxFollowAttempts && errors.Is(err, errInterrupted) && f.sandboxReturns(ctx); attempt++ {
		err = f.follow(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	return f.outcome(err), nil
}

func (f *follower) sandboxReturns(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, restartPatience)
	defer cancel()
	return ctx.Err() == nil && f.box.Await(ctx) == nil
}

// changed is also true of a full hash that the first checkout found another commit in the place of.
func (f *follower) changed() bool {
	return f.Revision != f.From.Revision || hashKind(f.Revision) == fullHash && !strings.EqualFold(f.Revision, f.From.Tip)
}

func (f *follower) follow(ctx context.Context) error {
	f.goal = "the latest commit of " + describe(f.Revision)
	if hashKind(f.Revision) == fullHash {
		f.goal = describe(f.Revision)
	}
	if err := f.inspect(ctx); err != nil {
		return err
	}
	revision, branch, err := f.locate(ctx)
	if err != nil {
		return err
	}
	to, onOwnBranch := revision, !f.changed() && f.at.branch != "" && f.at.branch != revision.branch()
	switch {
	case revision.commit == "" && (!onOwnBranch || branch.commit == ""):
		return fmt.Errorf("%s has no such branch, tag or ref", f.proxy.remote)
	case onOwnBranch:
		to, f.goal = branch, "the latest commit of that branch"
		if revision.commit != f.From.Tip && revision.commit != branch.commit && revision.commit != f.at.commit {
			f.passed = revision.commit
		}
		f.position.Tip = cmp.Or(revision.commit, f.From.Tip)
	}
	// A forced push that undoes the agent's own push brings the branch back to where it was last seen.
	same := to.commit == f.From.Commit && !f.pushedPast
	// With nothing new, the workspace stays wherever the agent has taken it.
	if !f.changed() && (to.commit == "" || same || f.at.branch == "" && to.commit == f.From.Tip) {
		return nil
	}
	if f.at != (place{to.commit, to.branch()}) {
		if to.commit, err = f.fetch(ctx, to); err != nil {
			return err
		}
		if err := f.move(ctx, to); err != nil {
			return err
		}
	}
	f.position.Revision, f.position.Commit = f.Revision, to.commit
	if !onOwnBranch {
		f.position.Tip = to.commit
	}
	return nil
}

// locate finds the revision, and the counterpart of the workspace's branch, with at most one lookup.
// A target that the repository lacks has no commit.
func (f *follower) locate(ctx context.Context) (revision, branch target, err error) {
	if notARef.MatchString(f.Revision) {
		return revision, branch, errors.New("that is not the name of a branch, a tag, a commit or a ref")
	}
	var names []string
	switch kind, hash := hashKind(f.Revision), strings.ToLower(f.Revision); {
	case kind != "" && !f.changed() && strings.HasPrefix(f.From.Tip, hash):
		revision.commit = f.From.Tip
	case kind == fullHash:
		revision.commit = hash
	case f.Revision == "" || f.Revision == "HEAD":
		names = []string{"HEAD"}
	default:
		// The order is that of the first checkout.
		names = []string{f.Revision, branchPrefix + f.Revision, tagPrefix + f.Revision, "refs/" + f.Revision}
		if kind != "" {
			revision.commit = hash
		}
	}
	asked := names
	if f.at.branch != "" && !f.changed() {
		branch.ref = branchPrefix + f.at.branch
		asked = append(asked, branch.ref)
	}
	if len(asked) == 0 {
		return revision, branch, nil
	}
	refs, err := f.proxy.upstream.lookUp(ctx, asked...)
	branch.commit = refs[branch.ref].commit
	for _, name := range names {
		if ref := refs[name]; ref.commit != "" {
			if name == "HEAD" && strings.HasPrefix(ref.target, branchPrefix) && validRef(ref.target) {
				name = ref.target
			}
			return target{name, ref.commit}, branch, err
		}
	}
	return revision, branch, err
}

func describe(revision string) string {
	if revision == "" {
		return "the default branch"
	}
	return fmt.Sprintf("revision %q", revision)
}

func (f *follower) outcome(obstacle error) Outcome {
	outcome := Outcome{Position: f.position}
	if f.left != nil {
		outcome.Move = fmt.Sprintf("The checkout was moved from %s to %s.", f.left, f.at)
	}
	var warnings []string
	switch {
	case obstacle != nil && f.at.commit == "":
		warnings = append(warnings, fmt.Sprintf("The workspace may not have %s: %s.", f.goal, sanitize(obstacle.Error(), nil)))
	case obstacle != nil:
		warnings = append(warnings,
			fmt.Sprintf("The workspace is at %s, and could not be moved to %s: %s.", f.at, f.goal, sanitize(obstacle.Error(), nil)))
	}
	if f.passed != "" {
		warnings = append(warnings, fmt.Sprintf("The workspace stays on the agent's own branch, at %s, although %s is now at commit %s.",
			f.at, describe(f.Revision), abbreviate(f.passed)))
	}
	if f.saved != "" {
		warnings = append(warnings, fmt.Sprintf("A move of the checkout was interrupted, and has been completed. "+
			"The files as they were before that are in refs/parley/kept/%s.", f.saved))
	}
	outcome.Warning = strings.Join(warnings, " ")
	return outcome
}
