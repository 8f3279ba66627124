package git

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRulesAllowOnlyWhatTheyName(t *testing.T) {
	const b, tag = branchPrefix, tagPrefix
	for _, c := range []struct{ entries, allowed, refused []string }{
		{nil, []string{b + "fix", b + "a/b", b + "main2"}, []string{
			b + "main", b + "Main", b + "ma\u200cin", b + "HEAD", b + "head", b + "refs/heads/main", b + "origin/main", b + "/main", b + "./main",
			b + "x/../main", b + "main.", b + strings.Repeat("a", 40), tag + "v1", "refs/for/main", "refs/pull/7/head", "refs/Heads/main", "HEAD",
			"main", ":" + b + "fix",
		}},
		{[]string{"*", "ma*", tag + "*", "delete:*"}, []string{b + "a/b", tag + "v1", ":" + b + "fix"},
			[]string{b + "main", b + "MAIN", tag + "main", ":" + b + "main", ":" + tag + "v1", "refs/notes/commits"}},
		{[]string{"parley/*", "main", tag + "v*-rc", "delete:main", "delete:" + tag + "old"},
			[]string{b + "parley/a/b", b + "main", tag + "v1-rc", ":" + tag + "old"},
			[]string{b + "fix", b + "parley", b + "Main", tag + "v1", tag + "old", tag + "parley/a", ":" + b + "parley/a", ":" + b + "main"}},
		{[]string{b + "main", "refs/for/*"}, []string{b + "main"}, []string{"refs/for/main"}},
	} {
		whyNot := func(text string) string {
			ref, deletes := strings.CutPrefix(text, ":")
			return pushRules{c.entries, "main"}.whyNot(update{ref, deletes})
		}
		for _, ref := range c.allowed {
			assert.Empty(t, whyNot(ref), "%s under %q", ref, c.entries)
		}
		for _, ref := range c.refused {
			assert.NotEmpty(t, whyNot(ref), "%s under %q", ref, c.entries)
		}
	}
}

func TestGitPrintsWhyAPushIsRefusedAndNoRefChanges(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.git("config", "receive.advertisePushOptions", "true")
	h.git("config", "receive.shallowUpdate", "true")
	h.git("symbolic-ref", "refs/heads/master", "refs/heads/main")
	config := h.config()
	config.Push, config.Depth = true, 1
	s := newSession(t, h.proxy(config))
	s.mustCheckout("")
	// Git sends a pack of this size after a probe.
	head := s.sh("head -c 1500000 /dev/urandom >big && git add big && git commit -qm big && git tag v2 && git rev-parse HEAD")
	before := h.git("for-each-ref")
	for arguments, want := range map[string]string{
		"--force origin main":                              "main -> main (parley: this is the default branch",
		"origin HEAD:master":                               "this is the default branch",
		"origin HEAD:refs/heads/fix v2":                    "HEAD -> fix (parley: another ref of the same push was refused)",
		"origin :feature/login":                            "a deletion needs an entry",
		"-o repo.private=false origin HEAD:refs/heads/fix": `the push option "repo.private" is not allowed`,
	} {
		reply := s.try("git push " + arguments)
		assert.True(t, reply.IsError, arguments)
		assert.Contains(t, reply.Output, want)
	}
	assert.Equal(t, before, h.git("for-each-ref"))

	s.sh("git push -q -o ci.skip origin HEAD:refs/heads/fix")
	assert.Equal(t, head, h.git("rev-parse", "fix"))
	s.sh("git commit -q --allow-empty -m more")
	h.git("symbolic-ref", "HEAD", "refs/heads/fix")
	assert.Contains(t, s.try("git push origin HEAD:fix").Output, "this is the default branch")
	h.git("update-ref", "--no-deref", "HEAD", head)
	assert.Contains(t, s.try("git push origin HEAD:fix").Output, "the server names no default branch")
	h.git("symbolic-ref", "HEAD", "refs/heads/main")

	config.PushBranches = []string{"main", "refs/tags/v*", "delete:feature/*"}
	s.proxy = h.proxy(config)
	s.sh("git push -q origin main v2 :feature/login")
	assert.Equal(t, head+"\n"+head, h.git("rev-parse", "main~", "v2"))
	assert.Empty(t, h.git("branch", "--list", "feature/*"))
}

func TestSignedPushIsJudgedByItsCertificate(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.git("config", "receive.certNonceSeed", "seed")
	config := h.config()
	config.Push = true
	s := newSession(t, h.proxy(config))
	s.mustCheckout("")
	// The server asks for no valid signature, so the test needs no key.
	head := s.sh(`printf '%s\n' '#!/bin/sh' 'cat >/dev/null; printf "\n[GNUPG:] SIG_CREATED \n" >&2' \
		'printf -- "-----BEGIN PGP SIGNATURE-----\n\nc2ln\n-----END PGP SIGNATURE-----\n"' >../gpg; chmod +x ../gpg
		git config gpg.program $PWD/../gpg; git commit -q --allow-empty -m mine; git rev-parse HEAD`)
	assert.Contains(t, s.try("git push --signed origin main").Output, "this is the default branch")
	s.sh("git push -q --signed origin HEAD:refs/heads/fix")
	assert.Equal(t, head, h.git("rev-parse", "fix"))
}

var someCommand = strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " refs/heads/fix"

func TestPushIsReadUpToItsPackAndSentOnUnchanged(t *testing.T) {
	head := packet("shallow "+strings.Repeat("b", 40)+"\n") + packet(someCommand+"\x00 push-options") + flushPacket +
		packet("ci.skip") + flushPacket
	asked, _, err := readPush(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/",
		io.MultiReader(strings.NewReader(head), iotest.ErrReader(io.ErrNoProgress))))
	require.NoError(t, err, "the pack is not read")
	assert.Equal(t, []update{{ref: "refs/heads/fix"}}, asked.updates)
	assert.Equal(t, []string{"ci.skip"}, asked.options)

	for body, want := range map[string]string{head + "PACK": head + "PACK", flushPacket + head: flushPacket} {
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, _ = io.WriteString(zipper, body)
		require.NoError(t, zipper.Close())
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", &zipped)
		r.Header.Set("Content-Encoding", "gzip")
		_, onward, err := readPush(r)
		require.NoError(t, err)
		sent, err := io.ReadAll(onward.Body)
		require.NoError(t, err)
		assert.Equal(t, want, string(sent))
		assert.Empty(t, onward.Header.Get("Content-Encoding"))
	}
}

func TestPushThatCannotBeCheckedIsNotSent(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	config := h.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, r.URL.Path, pushService)
		http.Error(w, "down", http.StatusServiceUnavailable)
	}))
	config.Push = true
	p := h.proxy(config)
	certificate := packet("push-cert\x00")
	for _, c := range []struct{ body, want string }{
		{packet(someCommand) + flushPacket, "the default branch is not known"},
		{packet(someCommand), "EOF"},
		{packet(someCommand) + delimiterPacket, "packet format"},
		{packet(strings.ToUpper(someCommand)) + flushPacket, "not a command"},
		{packet(someCommand+"\n"+someCommand) + flushPacket, "not a command"},
		{certificate + packet(someCommand[:20]) + packet(someCommand[20:]+"\n") + flushPacket, "not one line"},
		{certificate + packet(someCommand+"\n") + flushPacket, "no end"},
		{strings.Repeat(packet(someCommand), maxPushRefs+1), "more than 1000 refs"},
		{strings.Repeat(packet("shallow "+strings.Repeat("b", 40)), 100_000), "more than 4 MiB"},
	} {
		status, answer := ask(t, request(t, p, http.MethodPost, "/team/app.git/git-receive-pack", strings.NewReader(c.body)))
		assert.NotEqual(t, http.StatusOK, status)
		assert.Contains(t, answer, c.want)
	}
}
