package event

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/sjson"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/github"
)

var (
	eventTime                        = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	seenCommit, oldCommit, newCommit = strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("c", 40)
)

// answers is a forge on which the bot is a GitHub App, and everyone but the stranger and the friend can write.
type answers struct {
	head     Head
	comments []LineComment
	down     error
	// byAgent is the commit that an agent made.
	byAgent string
}

func (a answers) Bot(context.Context) (string, error) { return "parley[bot]", nil }
func (a answers) CanWrite(_ context.Context, login string) (bool, error) {
	return login != "stranger" && login != "friend", a.down
}
func (a answers) Head(context.Context, int64) (Head, error) { return a.head, nil }
func (a answers) Committer(_ context.Context, _ int64, commit string) (string, error) {
	if commit == a.byAgent {
		return "agent@parley.invalid", nil
	}
	return "ann@example.com", nil
}
func (a answers) Review(context.Context, ReviewRef) ([]LineComment, string, error) {
	return a.comments, "", nil
}
func (a answers) LabelsAdded(context.Context, int64, string, time.Time, time.Time) ([]string, error) {
	return nil, errors.New("GitHub's payload names the label")
}

type fields = map[string]any

// githubPayload returns a payload of ann's about #7, checked against GitHub's description of the webhook.
func githubPayload(t *testing.T, webhook string, changes fields) []byte {
	at := `"` + eventTime.Format(time.RFC3339) + `"`
	thread := `"number":7,"title":"A bug","body":null,"html_url":"https://git.example/7","state":"open","user":{"login":"ann"},` +
		`"labels":[],"closed_at":null,"created_at":` + at + `,"updated_at":` + at
	parts := `"issue":{` + thread + `}`
	if strings.HasPrefix(webhook, "pull-request") {
		parts = `"pull_request":{` + thread +
			`,"head":{"ref":"fix","sha":"` + seenCommit + `","repo":{"id":1}},"base":{"ref":"main","repo":{"id":1}}}`
	}
	switch {
	case strings.Contains(webhook, "comment"):
		parts += `,"comment":{"id":11,"body":"@parley fix it","created_at":` + at + `}`
	case strings.Contains(webhook, "review"):
		parts += `,"review":{"id":12,"body":"Nearly","state":"changes_requested","commit_id":"` + oldCommit + `","submitted_at":` + at + `}`
	case strings.Contains(webhook, "labeled"):
		parts += `,"label":{"name":"Agent"}`
	}
	action := webhook[strings.LastIndex(webhook, "-")+1:]
	payload := `{"action":"` + action + `","sender":{"login":"ann"},"repository":{"full_name":"Acme/app"},` + parts + `}`
	for path, value := range changes {
		var err error
		payload, err = sjson.Set(payload, path, value)
		require.NoError(t, err)
	}
	require.NoError(t, github.Check(webhook, payload))
	return []byte(payload)
}

func compiledForge(t *testing.T, prompt string, events ...v1alpha1.ForgeEvent) *Forge {
	if events == nil {
		events = []v1alpha1.ForgeEvent{"PullRequestOpened", "PullRequestPushed", "Mention", "Label", "Review"}
	}
	forge, err := CompileForge(&v1alpha1.AgentTriggerSpec{Prompt: prompt, Forge: &v1alpha1.TriggerForge{
		URL: "https://git.example/acme/app.git", Events: events, Labels: []string{"agent"},
		AllowUsers: []string{"Friend"}, IgnoreUsers: []string{"CI"},
	}})
	require.NoError(t, err)
	return forge
}

// outcome describes a decision in a line.
func outcome(work Work, err error) string {
	if skip, ok := errors.AsType[*SkipError](err); ok {
		return skip.Reason
	}
	switch {
	case errors.Is(err, ErrIgnored):
		return "ignored"
	case err != nil:
		return err.Error()
	case work.Close:
		return "close"
	}
	words := []string{strings.Trim(withShortMarks(work.Prompt), "«»"), work.Revision}
	if work.ContinueOnly {
		words = append(words, "if open")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestGitHubsEventsRunOnlyForTheRightPeopleAndCode(t *testing.T) {
	t.Parallel()
	const (
		comment, review, opened = "issue-comment-created", "pull-request-review-submitted", "pull-request-opened"
		pushed                  = "pull-request-synchronize"
		sender, headRepo, ref   = "sender.login", "pull_request.head.repo", "pull_request.head.ref"
	)
	fork, onPull := fields{"id": 2}, fields{"issue.pull_request": fields{}}
	forkPushed := func(after time.Duration) answers {
		return answers{head: Head{Commit: seenCommit, Fork: true, PushedAt: eventTime.Add(after)}}
	}
	for name, test := range map[string]struct {
		webhook string
		changes fields
		forge   answers
		only    v1alpha1.ForgeEvent
		age     time.Duration
		want    string
	}{
		"a mention":             {webhook: comment, want: "Mention"},
		"in the opening text":   {webhook: "issues-opened", changes: fields{"issue.body": "@Parley"}, want: "Mention"},
		"a plain issue":         {webhook: "issues-opened", want: "ignored"},
		"an edit":               {webhook: "issue-comment-edited", want: "ignored"},
		"another's mention":     {webhook: comment, changes: fields{"comment.body": "@bob", sender: "stranger"}, want: "ignored"},
		"a mention in code":     {webhook: comment, changes: fields{"comment.body": "`@parley`"}, want: "ignored"},
		"mentions are off":      {webhook: comment, only: "Review", want: "ignored"},
		"another repository":    {webhook: comment, changes: fields{"repository.full_name": "acme/other"}, want: "OtherRepository"},
		"a replay":              {webhook: comment, age: 7*24*time.Hour + time.Second, want: "TooOld"},
		"a stranger":            {webhook: comment, changes: fields{sender: "stranger"}, want: "NotAllowed"},
		"allowUsers":            {webhook: comment, changes: fields{sender: "friend"}, want: "Mention"},
		"ignoreUsers":           {webhook: comment, changes: fields{sender: "ci"}, want: "IgnoredUser"},
		"the bot":               {webhook: comment, changes: fields{sender: "parley[bot]"}, want: "IgnoredUser"},
		"another Parley":        {webhook: comment, changes: fields{"comment.body": "<!-- parley:k -->\n\n@parley"}, want: "ignored"},
		"a quote of Parley":     {webhook: comment, changes: fields{"comment.body": "> <!-- parley:k -->\n\n@parley"}, want: "Mention"},
		"an agent's account":    {webhook: opened, changes: fields{"pull_request.body": "<!-- parley:k -->"}, want: "IgnoredUser"},
		"a label":               {webhook: "issues-labeled", want: "Label"},
		"another label":         {webhook: "issues-labeled", changes: fields{"label.name": "bug"}, want: "ignored"},
		"a pull request":        {webhook: opened, want: "PullRequestOpened refs/heads/fix"},
		"an odd branch":         {webhook: opened, changes: fields{ref: "a..b"}, want: "PullRequestOpened " + seenCommit},
		"a long branch":         {webhook: opened, changes: fields{ref: strings.Repeat("x", 250)}, want: "PullRequestOpened " + seenCommit},
		"a review":              {webhook: review, want: "Review refs/heads/fix if open"},
		"a review that asks":    {webhook: review, forge: answers{comments: []LineComment{{Text: "@parley"}}}, want: "Review refs/heads/fix"},
		"reviews are off":       {webhook: review, only: "Mention", want: "ignored"},
		"unless they ask":       {webhook: review, only: "Mention", changes: fields{"review.body": "@parley"}, want: "Mention refs/heads/fix"},
		"a bare approval":       {webhook: review, changes: fields{"review.body": nil}, want: "EmptyReview"},
		"a comment on a line":   {webhook: "pull-request-review-comment-created", want: "ignored"},
		"a closed one's review": {webhook: review, changes: fields{"pull_request.state": "closed"}, want: "Review " + oldCommit + " if open"},
		"a fork, opened":        {webhook: opened, changes: fields{headRepo: fork}, want: "Fork"},
		"a fork, pushed to":     {webhook: pushed, changes: fields{headRepo: fork}, want: "Fork"},
		"a fork, reviewed":      {webhook: review, changes: fields{headRepo: fork}, want: "Fork"},
		"a deleted fork":        {webhook: review, changes: fields{headRepo: nil}, want: "Fork"},
		"a fork, asked for":     {webhook: review, changes: fields{headRepo: fork, "review.body": "@parley"}, want: "Review " + oldCommit},
		"a fork, labelled":      {webhook: "pull-request-labeled", changes: fields{headRepo: fork}, want: "Label " + seenCommit},
		"a fork, pushed before": {webhook: comment, changes: onPull, forge: forkPushed(-time.Second), want: "Mention " + seenCommit},
		"a fork, pushed since":  {webhook: comment, changes: onPull, forge: forkPushed(0), want: "Fork"},
		"a late push":           {webhook: pushed, forge: answers{head: Head{Commit: newCommit}}, age: time.Hour, want: "Superseded"},
		"an agent's push":       {webhook: pushed, forge: answers{byAgent: seenCommit}, want: "AgentCommit"},
		"a push before that":    {webhook: pushed, forge: answers{byAgent: newCommit}, want: "PullRequestPushed refs/heads/fix"},
		"a review of it":        {webhook: review, forge: answers{byAgent: seenCommit}, want: "Review refs/heads/fix if open"},
		"a merge by anyone":     {webhook: "pull-request-closed", changes: fields{sender: "ci"}, only: "Mention", want: "close"},
		"a closed issue":        {webhook: "issues-closed", want: "close"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var events []v1alpha1.ForgeEvent
			if test.only != "" {
				events = append(events, test.only)
			}
			forge, payload := compiledForge(t, "{{ event.kind }}", events...), githubPayload(t, test.webhook, test.changes)
			assert.Equal(t, test.want, outcome(forge.Work(t.Context(), test.forge, eventTime.Add(test.age), payload)))
		})
	}
}

func TestPushesInAnyOrderAreOneBurstOnTheNewestCommit(t *testing.T) {
	t.Parallel()
	forge, now := compiledForge(t, "{{ event.commit }}"), answers{head: Head{Commit: newCommit}}
	ids := map[string]bool{}
	for _, commit := range []string{newCommit, seenCommit, newCommit} {
		payload := githubPayload(t, "pull-request-synchronize", fields{"pull_request.head.sha": commit})
		work, err := forge.Work(t.Context(), now, eventTime, payload)
		assert.Equal(t, newCommit+" refs/heads/fix", outcome(work, err))
		assert.Equal(t, []any{"push:acme/app#7", pushSettle}, []any{work.Burst, work.Settle})
		ids[work.ID] = true
	}
	assert.Len(t, ids, 2)
}

func TestWorkThatCannotBeJudgedYetHasItsIDAndNothingToRun(t *testing.T) {
	t.Parallel()
	forge, payload, down := compiledForge(t, "Help."), githubPayload(t, "issue-comment-created", nil), errors.New("down")
	work, err := forge.Work(t.Context(), answers{down: down}, eventTime, payload)
	require.ErrorIs(t, err, down)
	assert.Equal(t, Work{ID: "forge:acme/app#7:Comment:11", Summary: "Comment by ann: issue #7"}, work)

	work, assumed, err := forge.Preview([]byte("payload=" + url.QueryEscape(string(payload))))
	require.NoError(t, err)
	assert.Equal(t, []string{"the bot is parley", "the sender has write access"}, assumed)
	assert.Equal(t, "forge:acme/app#7:Comment:11", work.ID)
	assert.Equal(t, "Help.\n\nThe event:\n«"+`{"kind":"Mention","repository":"Acme/app","number":7,"pullRequest":false,`+
		`"url":"https://git.example/7","title":"A bug","sender":"ann","text":"@parley fix it"}»`, withShortMarks(work.Prompt))
}

func TestBodiesThatAreNoEventsAreIgnoredOrRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	const ping = `{"zen":"Hello","hook_id":1}`
	require.NoError(t, github.Check("ping", ping))
	for body, want := range map[string]string{
		ping: "ignored", `[]`: "ignored", `{"action":"created","comment":"text"}`: "ignored", ``: "is not JSON", `{"action":`: "is not JSON",
		`{"action":"opened","issue":{"number":"7"}}`: "no payload of GitHub or Gitea", `{"action":"opened","issue":{}}`: "lacks its number",
	} {
		assert.Contains(t, outcome(compiledForge(t, "Help.").Work(t.Context(), answers{}, eventTime, []byte(body))), want, body)
	}
}

func TestOnlyTheWholeNameInProseIsAMention(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"@my_bot", "Hi @My_Bot.", "(@my_bot)", "**@my_bot**: go", "@ann,@my_bot", "@my_bot[bot] go", "a\r\n@my_bot\r\nb", "- @my_bot's turn",
		"> quoted\n\n@my_bot", "```\ncode\n```\n@my_bot", "<code>a</code> @my_bot", "# @my_bot",
	} {
		assert.True(t, mentions("my_bot", text), text)
	}
	for _, text := range []string{
		"my_bot", "@my_bot2", "@my_bot-dev", "@my_bot.dev", "@my_bot_", "@my_bot/team", "@my_botü", "me@my_bot", "https://x.example/@my_bot",
		"`@my_bot`", "```\n@my_bot", "~~~\n@my_bot\n~~~", "    @my_bot", "> @my_bot", "> a\n@my_bot", "- > @my_bot", "<!-- @my_bot -->",
		"a <!-- @my_bot -->", "a <code>@my_bot</code>", "[@my_bot](https://x.example)",
	} {
		assert.False(t, mentions("my_bot", text), text)
	}
}

func TestAForgesSignatureIsVerified(t *testing.T) {
	t.Parallel()
	const secret, body, form = "0123456789abcdef", `{"a":1}`, "payload=%7B%22a%22%3A1%7D"
	signed := func(key, text string) http.Header {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return http.Header{"X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))}}
	}
	verify, err := ForgeVerifier([]byte(secret + "\n"))
	require.NoError(t, err)
	require.NoError(t, verify(signed(secret, body), []byte(body)))
	require.NoError(t, verify(signed(secret, form), []byte(form)))
	require.NoError(t, verify(signed(secret, body), []byte(form)))
	require.Error(t, verify(signed(secret, body), []byte(body+" ")))
	require.Error(t, verify(signed("", body), []byte(body)))
	require.Error(t, verify(nil, []byte(body)))
	_, err = ForgeVerifier([]byte("short"))
	require.ErrorContains(t, err, "at least 16 characters")
}
