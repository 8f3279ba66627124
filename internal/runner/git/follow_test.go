package git

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
)

// followed is a checkout, with what the journal would know of it.
type followed struct {
	*session
	host  *host
	asked Following
}

func newFollowed(h *host, s *session, revision string) *followed {
	commit := s.mustCheckout(revision)
	return &followed{s, h, Following{Agent: agent, Revision: revision, From: Position{revision, commit, commit}}}
}

func startFollowing(t *testing.T, revision string, depth int) *followed {
	t.Parallel()
	h := newHost(t)
	config := h.config()
	config.Push, config.Depth = true, depth
	return newFollowed(h, newSession(t, h.proxy(config)), revision)
}

// commit points a ref at a new child of parent, in which each file holds the text.
func (h *host) commit(ref, parent, text string, files ...string) string {
	stream := fmt.Sprintf("commit %s\ncommitter T <t@example.com> 1700000001 +0000\ndata 0\nfrom %s\n", ref, h.git("rev-parse", parent))
	for _, file := range files {
		stream += fmt.Sprintf("M 644 inline %s\ndata %d\n%s\n", file, len(text), text)
	}
	h.feed(stream, "fast-import", "--quiet", "--force")
	return h.git("rev-parse", ref)
}

func (f *followed) turn() Outcome {
	outcome, err := f.proxy.Follow(f.t.Context(), f.Client, f.asked)
	require.NoError(f.t, err)
	f.asked.From = outcome.Position
	f.asked.Epoch++
	return outcome
}

func (f *followed) moves(commit, branch string) {
	f.t.Helper()
	outcome := f.turn()
	require.Empty(f.t, outcome.Warning)
	assert.Contains(f.t, outcome.Move, " to "+place{commit, branch}.String())
	assert.Equal(f.t, Position{f.asked.Revision, commit, outcome.Tip}, outcome.Position)
	assert.Equal(f.t, strings.TrimSpace(commit+" "+branch), f.sh("echo $(git rev-parse HEAD; git branch --show-current)"))
}

// stays checks that a turn changes no file and no commit. With a warning, it is one that has this text.
func (f *followed) stays(warning string) {
	f.t.Helper()
	const state = "git rev-parse HEAD; git status --short --ignored; git diff HEAD; git diff --cached"
	before, outcome := f.sh(state), f.turn()
	assert.Empty(f.t, outcome.Move)
	assert.Contains(f.t, outcome.Warning, warning)
	assert.Equal(f.t, warning == "", outcome.Warning == "", outcome.Warning)
	assert.Equal(f.t, before, f.sh(state))
}

func TestCheckoutFollowsPushesAndChangesOfRevision(t *testing.T) {
	for _, depth := range []int{0, 1} {
		t.Run(fmt.Sprint("depth ", depth), func(t *testing.T) {
			f := startFollowing(t, "", depth)
			h := f.host
			f.moves(h.commit("refs/heads/main", "main", "pushed", "README"), "main")
			dropped := f.asked.From.Commit
			forced := h.commit("refs/heads/main", "main~2", "forced", "README")
			f.sh("git fetch -q origin main")
			f.moves(forced, "main")
			assert.Equal(t, "forced", f.sh("git status --short; cat README; git cat-file -e refs/parley/kept/"+dropped))

			f.asked.Revision = "pull/7/head"
			f.moves(h.git("rev-parse", "refs/pull/7/head"), "")
			f.moves(h.commit("refs/pull/7/head", "light", "forced", "link/now/a/folder", "src"), "")
			assert.Empty(t, f.sh("git status --short"))
			f.asked.Revision = "v1"
			f.moves(h.git("rev-parse", "v1^{}"), "")
			f.asked.Revision = oddBranch
			f.moves(h.commit("refs/heads/"+oddBranch, "main", "odd", "README"), oddBranch)
			assert.Equal(t, "origin/"+oddBranch, f.sh("git rev-parse --abbrev-ref @{u}"))
			if depth > 0 {
				assert.Equal(t, "1", f.sh("git rev-list --count HEAD"))
			}

			for _, digits := range []int{40, 8} {
				pinned := h.commit("refs/heads/main", "main", "pinned", "README")
				f.asked.Revision = pinned[:digits]
				f.moves(pinned, "")
				h.commit("refs/heads/main", "main", "later", "README")
				f.stays("")
			}
			f.asked.Revision = "absent"
			f.stays(`could not be moved to the latest commit of revision "absent"`)
			assert.NotEqual(t, "absent", f.asked.From.Revision)
		})
	}
}

func TestAgentsOwnBranchIsKeptAndFollowed(t *testing.T) {
	f := startFollowing(t, "", 1)
	h := f.host
	f.sh("git checkout -qb fix origin/main && git commit -q --allow-empty -m mine")
	f.stays("")
	h.commit("refs/heads/main", "main", "pushed", "NEWS")
	f.stays("stays on the agent's own branch")
	f.sh("git push -q origin fix && git commit -q --amend --allow-empty -m amended")
	f.stays("")
	f.sh("git push -qf origin fix")
	f.moves(h.commit("refs/heads/fix", "fix", "reviewed", "README"), "fix")

	f.sh("git commit -q --allow-empty -m unpushed")
	f.asked.Revision = "fix"
	f.stays("")
	assert.Equal(t, "fix", f.asked.From.Revision)
	theirs := h.commit("refs/heads/fix", "fix", "again", "README")
	f.stays("not pushed")
	f.sh("git merge -q --no-edit origin/fix")
	f.stays("")
	assert.Equal(t, theirs, f.asked.From.Commit)

	merged := f.sh("git rev-parse HEAD")
	f.asked.Revision = ""
	f.moves(h.git("rev-parse", "main"), "main")
	assert.Equal(t, merged, f.sh("git rev-parse fix"))
}

func TestForcedPushThatOnlyRemovesCommitsIsNoticed(t *testing.T) {
	for _, depth := range []int{0, 1} {
		t.Run(fmt.Sprint("depth ", depth), func(t *testing.T) {
			const branch = "feature/login"
			f := startFollowing(t, branch, depth)
			h, start := f.host, f.asked.From.Commit
			undone := f.sh("echo bad >README; git commit -qam bad; git push -q origin HEAD; git rev-parse HEAD")
			h.git("update-ref", "refs/heads/"+branch, start)
			f.sh("git commit -q --allow-empty -m unpushed")
			f.stays("a forced push took commits off")
			f.stays("a forced push took commits off")
			f.sh("git reset -q --hard HEAD~")
			f.moves(start, branch)
			assert.Equal(t, "bad", f.sh("git show refs/parley/kept/"+undone+":README"))
			f.sh("git commit -q --allow-empty -m ahead")
			f.stays("")

			f.asked.Revision = "refs/pull/7/head"
			before := h.git("rev-parse", f.asked.Revision)
			f.moves(before, "")
			f.moves(h.commit(f.asked.Revision, before, "bad", "README"), "")
			f.sh("git commit -q --allow-empty -m unpushed")
			h.git("update-ref", f.asked.Revision, before)
			f.stays("on no branch")
		})
	}
}

func TestMoveLosesNoWorkInASubmodule(t *testing.T) {
	f := startFollowing(t, "main", 0)
	start := f.asked.From.Commit
	f.sh("cd vendor/lib; git init -q; echo mine >work; git add work; git commit -qm mine; echo more >>work")
	for _, file := range []string{"vendor/lib", "vendor", "vendor/lib/work"} {
		f.host.commit("refs/heads/main", start, "theirs", file)
		f.stays("would overwrite")
		assert.Equal(t, "mine\nmore\nmine", f.sh("cd vendor/lib; cat work; git log --format=%s"), file)
	}
}

func TestMoveLosesNoWork(t *testing.T) {
	f := startFollowing(t, "main", 0)
	start := f.asked.From.Commit
	next := f.host.commit("refs/heads/main", "main", "new", "README", "added", "folder/file")
	f.sh("printf 'added\nfolder\n*.log\n' >../ignored")
	const ignoring = "git config core.excludesFile $PWD/../ignored; "
	for _, c := range []struct{ work, warning, undo string }{
		{"echo mine >README", "not committed", ""},
		{"echo mine >README; git add README", "not committed", ""},
		{"echo mine >added", `overwrite "added"`, ""},
		{ignoring + "echo mine >added", `overwrite "added"`, ""},
		{"mkdir added; echo mine >added/x.log", `overwrite "added/x.log"`, ""},
		{"mkdir -p added/deep; echo mine >added/deep/x.log", `overwrite "added/deep/x.log"`, ""},
		{"echo mine >folder", `overwrite "folder"`, ""},
		{"git commit -q --allow-empty -m mine", "not pushed", ""},
		{"git checkout -q --detach; git commit -q --allow-empty -m mine", "on no branch", "git checkout -q main;"},
		{"git merge -q --no-commit origin/feature/login", "a merge is in progress", ""},
		{"GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~", "a rebase is in progress", "git rebase --abort;"},
	} {
		f.sh(c.work)
		f.stays(c.warning)
		f.sh(c.undo + "git reset -q --hard " + start + "; git clean -qfdx")
	}
	f.sh("echo mine | tee NEWS staged untracked x.log; git add staged")
	f.moves(next, "main")
	assert.Equal(t, "M NEWS\nA  staged\n?? untracked\n!! x.log", f.sh("git status --short --ignored"))
}

func TestMoveRunsNothingThatTheRepositoryNames(t *testing.T) {
	f := startFollowing(t, "", 0)
	f.sh(`printf '#!/bin/sh\necho "$0 $*" >>%s/../ran\ncat\n' "$PWD" >../mark; chmod +x ../mark; mkdir -p .git/hooks .git/info
		for hook in post-checkout post-merge post-index-change reference-transaction; do cp ../mark .git/hooks/$hook; done
		for key in core.fsmonitor filter.x.clean filter.x.smudge filter.y.process diff.external; do git config $key $PWD/../mark; done
		git config filter.x.required true; printf '* filter=x\nNEWS filter=y\n' >.git/info/attributes; touch README NEWS`)
	f.host.commit("refs/heads/main", "main", "new", "README", "NEWS")
	assert.Empty(t, f.turn().Warning)
	assert.Equal(t, "newnew", f.sh("cat README NEWS; cat ../ran 2>/dev/null; true"))
}

func TestTurnWithNothingNewMakesOneRequestAndSurvivesAnOutage(t *testing.T) {
	for _, protocol := range []string{"version=2", "version=0"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			var requests atomic.Int32
			var down atomic.Bool
			config := h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				if down.Load() {
					http.Error(w, "down", http.StatusServiceUnavailable)
					return
				}
				r.Header.Set("Git-Protocol", protocol)
				h.handler.ServeHTTP(w, r)
			}))
			f := newFollowed(h, newSession(t, h.proxy(config)), "v1")
			f.stays("")
			requests.Store(0)
			f.stays("")
			assert.EqualValues(t, 1, requests.Load())
			down.Store(true)
			f.stays("HTTP 503")
			down.Store(false)
			f.asked.Revision = ""
			f.moves(h.git("rev-parse", "main"), "main")
		})
	}
}

func TestRepositoryWithSHA256IsFollowed(t *testing.T) {
	t.Parallel()
	h := newHost(t, "--object-format=sha256")
	f := newFollowed(h, newSession(t, h.proxy(h.config())), "")
	f.moves(h.commit("refs/heads/main", "main", "new", "README"), "main")
}

func TestCancelledFetchLeavesNoLock(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	ctx, cancel := context.WithCancel(t.Context())
	var armed atomic.Bool
	config := h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && !strings.Contains(r.UserAgent(), "parley") && armed.CompareAndSwap(true, false) {
			cancel()
			panic(http.ErrAbortHandler)
		}
		h.handler.ServeHTTP(w, r)
	}))
	f := newFollowed(h, newSession(t, h.proxy(link.Git{URL: config.URL, Token: config.Token, Depth: 1})), "")
	next := h.commit("refs/heads/main", "main", "new", "README")
	armed.Store(true)
	_, err := f.proxy.Follow(ctx, f.Client, f.asked)
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, f.sh("find .git -name '*.lock'"))
	f.moves(next, "main")
}

func TestInterruptedMoveIsCompletedOrUndoneUnderPlainSh(t *testing.T) {
	h := newHost(t)
	// The shim runs the file "fault" in the place of the first command that starts with the text in the file "at".
	faults := t.TempDir()
	shim := fmt.Sprintf(`if [ -e %[1]s/at ]; then read -r at <%[1]s/at; case "$*" in "$at"*) rm %[1]s/at; . %[1]s/fault ;; esac; fi`, faults)
	f := newFollowed(h, newPlainSession(t, h.proxy(h.config()), map[string]string{"git": shim}), "")
	f.sh("echo mine >NEWS")
	arm := func(at, fault string) {
		require.NoError(t, os.WriteFile(filepath.Join(faults, "at"), []byte(at+"\n"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(faults, "fault"), []byte(fault+"\n"), 0o600))
	}
	for i, c := range []struct{ at, leaves string }{
		{"read-tree -m", "echo half >README; : >file0; : >.git/index.lock"},
		{"update-ref -m parley: moving", ": >.git/refs/heads/main.lock"},
		{"symbolic-ref -m", ": >.git/HEAD.lock"},
	} {
		next := h.commit("refs/heads/main", "main", fmt.Sprint(i), "README", fmt.Sprint("file", i))
		arm(c.at, c.leaves+"; kill -9 $PPID; exit 1")
		outcome := f.turn()
		assert.Contains(t, outcome.Warning, "has been completed", c.at)
		assert.NotEmpty(t, outcome.Move, c.at)
		assert.Equal(t, next, outcome.Commit, c.at)
		assert.Equal(t, next+"\n M NEWS", f.sh("git rev-parse HEAD; git status --short"), c.at)
	}
	assert.Contains(t, f.sh("for c in $(git for-each-ref --format='%(refname)' refs/parley/kept); do git show $c:README; done"), "half")

	next := h.commit("refs/heads/main", "main", "last", "README", "added")
	arm("read-tree -m", "echo half >README; : >added; echo 'error: unable to write file added' >&2; exit 128")
	f.stays("unable to write")

	// The runner dies before it has recorded this move.
	_, err := f.proxy.Follow(t.Context(), f.Client, f.asked)
	require.NoError(t, err)
	f.moves(next, "main")
	f.stays("")
}
