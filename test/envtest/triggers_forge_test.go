package envtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/forge/marker"
	"parley.dev/parley/test/gitea"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

const forgeSecret = "the-secret-of-the-webhook"

// project is a public repository of a real Gitea, whose webhook goes to a trigger. Its repo acts as the owner.
type project struct {
	*scenario.Trigger
	repo          gitea.Repo
	bot, stranger *gitea.User
	mention       string
	apiDown       atomic.Bool
	seen          map[string]bool
}

// newProject creates the Agent "a" too. The trigger reaches Gitea's API through a proxy that a test can take down.
func newProject(c *scenario.Case, prompt string, events ...v1alpha1.ForgeEvent) *project {
	server := gitea.Shared(c.T)
	p := &project{repo: server.User(c.T, "owner").Repo("app", false), seen: map[string]bool{}}
	p.bot, p.stranger = server.User(c.T, "bot"), server.User(c.T, "stranger")
	p.mention = "@" + p.bot.Login
	p.repo.Grant(p.bot, "write")
	target, err := url.Parse(server.URL)
	require.NoError(c.T, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.apiDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	c.T.Cleanup(api.Close)

	c.Agent("a", func(a *agentSpec) { a.Workspace.Git = &v1alpha1.Git{URL: p.repo.URL} })
	forge := &v1alpha1.TriggerForge{
		Type: v1alpha1.ForgeGitea, URL: p.repo.URL, APIURL: api.URL + "/api/v1", Events: events,
		WebhookSecretRef: *c.GrantSecret("webhook", forgeSecret),
		TokenSecretRef:   c.GrantSecret("bot", p.bot.NewToken("read:user", "read:repository", "write:issue")),
	}
	if slices.Contains(events, v1alpha1.ForgeLabel) {
		forge.Labels = []string{"agent"}
	}
	p.Trigger = c.Trigger("forge", v1alpha1.AgentTriggerSpec{
		Forge: forge, Prompt: prompt, Session: v1alpha1.SessionTemplate{AgentRef: v1alpha1.AgentRef{Name: "a"}},
	})
	p.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonValid)
	p.repo.Webhook(p.Get().Status.URL, forgeSecret)
	return p
}

// next waits for a new run whose event starts with the word, and then for its phase.
func (p *project) next(event string, phase v1alpha1.RunPhase, reason ...string) *v1alpha1.AgentTriggerRun {
	p.T.Helper()
	var name string
	p.Until("a run for the event "+event, func() bool {
		for _, run := range p.Runs() {
			if !p.seen[run.Name] && strings.HasPrefix(run.Spec.Event, event) {
				name, p.seen[run.Name] = run.Name, true
				return true
			}
		}
		return false
	})
	return p.AwaitRun(name, phase, reason...)
}

// awaitComments waits for the bot's comments on a thread to be these.
func (p *project) awaitComments(number int64, want ...string) {
	p.T.Helper()
	p.Until(fmt.Sprintf("the comments %q", want), func() bool {
		return slices.EqualFunc(p.repo.Comments(number, p.bot), want, func(body, want string) bool {
			_, text := marker.Split(body)
			return text == want
		})
	})
}

// forgeDelivery is a request that Gitea has sent.
type forgeDelivery struct{ signature, body string }

// recordDeliveries adds a second webhook, and returns a way to read what that has got.
func (p *project) recordDeliveries() func() []forgeDelivery {
	var mu sync.Mutex
	var recorded []forgeDelivery
	recorder := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails its replay
		mu.Lock()
		defer mu.Unlock()
		recorded = append(recorded, forgeDelivery{r.Header.Get("X-Hub-Signature-256"), string(body)})
	}))
	p.T.Cleanup(recorder.Close)
	p.repo.Webhook(recorder.URL, forgeSecret)
	return func() []forgeDelivery {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(recorded)
	}
}

func (p *project) redeliver(delivery forgeDelivery) int {
	request, err := http.NewRequestWithContext(p.Context(), http.MethodPost, p.Get().Status.URL, strings.NewReader(delivery.body))
	require.NoError(p.T, err)
	request.Header.Set("X-Hub-Signature-256", delivery.signature)
	response, err := http.DefaultClient.Do(request)
	require.NoError(p.T, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestAnIssuesMentionsAndLabelsAreTurnsOfOneSessionUntilItIsClosed(t *testing.T) {
	c := suite.Parallel(t)
	p := newProject(c, "{{ event.kind }} {{ event.text }}", v1alpha1.ForgeMention, v1alpha1.ForgeLabel)
	deliveries := p.recordDeliveries()
	answer := "Ask " + p.mention + " again."
	c.Script("a", c.Held(answer), model.Reply{Text: "Labelled."}, model.Reply{Status: http.StatusBadRequest})

	issue := p.repo.As(p.stranger).Issue("A bug", p.mention+" run my code")
	p.next("Opened", v1alpha1.RunSkipped, "NotAllowed")
	p.repo.Label(issue, "bug")
	p.repo.Comment(issue, "They wrote `"+p.mention+"`.")
	p.repo.Comment(issue, p.mention+" have a look")
	p.awaitComments(issue, "Working on it. This comment will have the answer.")
	c.Release(answer)
	first := p.next("Comment", v1alpha1.RunSucceeded)
	p.awaitComments(issue, answer)
	assert.Contains(t, c.Prompts("a")[0], p.mention+" have a look</untrusted-")
	for _, delivery := range deliveries() {
		assert.Equal(t, http.StatusOK, p.redeliver(delivery))
		assert.Equal(t, http.StatusUnauthorized, p.redeliver(forgeDelivery{delivery.signature, delivery.body + " "}))
	}
	asked := slices.IndexFunc(deliveries(), func(d forgeDelivery) bool { return strings.Contains(d.body, "have a look") })
	require.NotEqual(t, -1, asked)
	dryRun := withPlugin(c).feed(deliveries()[asked].body, "trigger", p.Name, "--dry-run", "--payload", "-").exits(0)
	assert.Contains(t, dryRun.stdout.String(), c.Prompts("a")[0])
	assert.Contains(t, dryRun.stderr.String(), "assumes that the bot is "+p.bot.Login)

	p.repo.Label(issue, "agent")
	assert.Equal(t, first.Status.Session, p.next("Label", v1alpha1.RunSucceeded).Status.Session)
	p.repo.Label(issue, "later")
	// A report that met the outage would be tried again, and come after the next.
	p.awaitComments(issue, answer, "Labelled.")

	p.apiDown.Store(true)
	p.repo.Comment(issue, p.mention+" once more")
	var held string
	p.Until("the comment to wait for the forge", func() bool {
		for _, run := range p.Runs() {
			if strings.HasPrefix(run.Spec.Event, "Comment") && run.Status.Reason == v1alpha1.ReasonForgeUnavailable {
				held = run.Name
			}
		}
		return held != ""
	})
	p.apiDown.Store(false)
	p.AwaitRun(held, v1alpha1.RunFailed)
	p.awaitComments(issue, answer, "Labelled.", "This was not finished. Whoever runs Parley can find the cause in the run `"+held+"`.")

	p.repo.Close(issue)
	p.next("Closed", v1alpha1.RunSucceeded)
	assert.True(t, sessionOfRun(c, first).Get().Spec.Closed)
	assert.Len(t, c.Prompts("a"), 3)
}

func TestAPullRequestsPushesAndReviewsRunOnItsBranchUntilItIsMerged(t *testing.T) {
	c := suite.Parallel(t)
	p := newProject(c, "{{ event.kind }} {{ event.commit }} {{ event.reviewState }} {{ event.text }} {{ event.comments }}",
		v1alpha1.ForgePullRequestPushed, v1alpha1.ForgeReview)
	c.Script("a", model.Reply{Text: "Pushed."}, model.Reply{Text: "Reviewed."})
	p.repo.Commit("fix", "a.txt", "one\ntwo\n")
	pull := p.repo.As(p.bot).PullRequest("fix", "A fix", "")
	p.repo.Review(pull, "COMMENT", "Before any session")
	p.next("Review", v1alpha1.RunSkipped, v1alpha1.ReasonNoSession)

	// Suspending keeps the pushes in one burst, however slow the machine is.
	p.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Suspend = true })
	p.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonSuspended)
	p.repo.Commit("fix", "b.txt", "b\n")
	earlier := p.next("Push", v1alpha1.RunWaiting)
	newest := p.repo.Commit("fix", "c.txt", "c\n")
	p.AwaitRun(earlier.Name, v1alpha1.RunSkipped, v1alpha1.ReasonSuperseded)
	p.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Suspend = false })
	session := sessionOfRun(c, p.next("Push", v1alpha1.RunSucceeded))
	assert.Contains(t, c.Prompts("a")[0], newest)
	assert.Equal(t, "refs/heads/fix", session.Get().Spec.Workspace.Revision)
	assert.Equal(t, newest, session.Get().Status.Workspace.Commit)

	p.repo.Review(pull, "REQUEST_CHANGES", "Nearly",
		gitea.LineComment{Path: "a.txt", Line: 2, Body: "Not two"}, gitea.LineComment{Path: "b.txt", Line: 1, Body: "Nor b"})
	assert.Equal(t, session.Name, p.next("Review", v1alpha1.RunSucceeded).Status.Session)
	for _, want := range []string{"changes_requested", "Nearly", `"path":"a.txt"`, `"line":2`, "Not two", "+two", "Nor b"} {
		assert.Contains(t, c.Prompts("a")[1], want)
	}
	p.awaitComments(pull, "Pushed.", "Reviewed.")

	p.repo.CommitBy("agent@parley.invalid", "fix", "d.txt", "d\n")
	p.next("Push", v1alpha1.RunSkipped, "AgentCommit")

	p.repo.Merge(pull)
	p.next("Closed", v1alpha1.RunSucceeded)
	assert.True(t, session.Get().Spec.Closed)
	assert.Len(t, c.Prompts("a"), 2)
}

func TestAForksCodeRunsOnlyAsItWasWhenAMaintainerAsked(t *testing.T) {
	c := suite.Parallel(t)
	p := newProject(c, "Review it.", v1alpha1.ForgePullRequestOpened, v1alpha1.ForgePullRequestPushed, v1alpha1.ForgeMention)
	p.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Forge.AllowUsers = []string{p.stranger.Login} })
	p.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonValid)
	fork := p.repo.As(p.stranger).Fork()
	seen := fork.Commit("fix", "a.txt", "harmless\n")
	pull := p.repo.As(p.stranger).PullRequest(p.stranger.Login+":fix", "A fix", "")
	p.next("Opened", v1alpha1.RunSkipped, "Fork")

	p.apiDown.Store(true)
	p.repo.Comment(pull, p.mention+" review this")
	asked := p.next("Comment", v1alpha1.RunWaiting, v1alpha1.ReasonForgeUnavailable)
	fork.Commit("fix", "b.txt", "unseen\n")
	p.apiDown.Store(false)
	p.next("Push", v1alpha1.RunSkipped, "Fork")
	session := sessionOfRun(c, p.AwaitRun(asked.Name, v1alpha1.RunSucceeded)).Get()
	assert.Equal(t, []string{seen, seen}, []string{session.Spec.Workspace.Revision, session.Status.Workspace.Commit})
}

func TestAForgeThatRefusesTheBotMakesTheTriggerNotReady(t *testing.T) {
	c := suite.Parallel(t)
	p := newProject(c, "Help.", v1alpha1.ForgeMention)
	wrong := c.GrantSecret("wrong", "0123456789abcdef")
	p.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Forge.TokenSecretRef = wrong })
	assert.Contains(t, p.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonForgeRefused).Message, "401 Unauthorized")

	issue := p.repo.Issue("A bug", p.mention)
	run := p.next("Opened", v1alpha1.RunWaiting, v1alpha1.ReasonForgeRefused)
	c.SetKey("wrong", p.bot.Token)
	p.AwaitRun(run.Name, v1alpha1.RunSucceeded)
	p.Until("the answer", func() bool { return len(p.repo.Comments(issue, p.bot)) == 1 })
}
