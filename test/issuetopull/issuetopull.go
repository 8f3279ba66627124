// Package issuetopull plays the guide "From an issue to a pull request" with the sample's files, on any cluster.
package issuetopull

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/forge/marker"
	"parley.dev/parley/test/gitea"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

const (
	// sample is relative to a package just below test.
	sample = "../../config/samples/triggers/issue-to-pull-request/"
	// name is that of the sample's Agent and of its trigger.
	name = "fixer"

	issue, pull = int64(1), int64(2)
	branch      = "parley/issue-1"
)

type story struct {
	*scenario.Case
	// repo is as its maintainer acts on it.
	repo gitea.Repo
	bot  *gitea.User
}

// Play runs the guide from the Secret to the merge. The pods must reach the server, and it the trigger's URL.
func Play(c *scenario.Case, server *gitea.Server) {
	s := &story{Case: c, repo: server.User(c.T, "maintainer").Repo("app", true), bot: server.User(c.T, "bot")}
	s.repo.Grant(s.bot, sdk.AccessModeWrite)
	s.repo.Commit("main", "greeting.txt", "Helo\n")
	s.install()
	// All that the bot writes has its own name, so each text would set it off if another had written it.
	mention := "@" + s.bot.Login

	s.Script(name,
		model.Bash("git switch -qc "+branch+" && echo Hello >greeting.txt && git commit -qam 'Fix the greeting' && git push -q origin HEAD"),
		calling("open_pull_request", `{"head": %q, "title": "Fix the greeting", "body": "Fixes #1. Ask %s for changes."}`, branch, mention),
		model.Reply{Text: mention + " has opened #2."})
	s.repo.Issue("The greeting is misspelt", "It says Helo.")
	s.repo.Comment(issue, mention+" please fix this.")
	s.awaitComments(issue, mention+" has opened #2.")
	assert.Regexp(c.T, `(?s)mentioned you on\sissue #1.*please fix this`, s.Prompts(name)[0])
	assert.Equal(c.T, "Hello\n", s.repo.File(branch, "greeting.txt"))
	session := s.onlySession()
	require.Equal(c.T, []int64{pull}, session.Status.Workspace.PullRequests)

	s.Script(name,
		model.Bash("echo 'Hello!' >greeting.txt && git commit -qam 'Exclaim' && git push -q origin HEAD"),
		calling("post_comment", `{"number": 1, "body": "%s has revised #2."}`, mention),
		model.Reply{Text: mention + " has added it."})
	s.repo.Review(pull, sdk.ReviewStateRequestChanges, "Nearly.", gitea.LineComment{Path: "greeting.txt", Line: 1, Body: "Add a mark."})
	s.awaitComments(pull, mention+" has added it.")
	review := s.AwaitRequest(name, 4)
	assert.Regexp(c.T, `(?s)reviewed\spull request #2.*Add a mark`, review.Prompt())
	assert.Contains(c.T, string(review.Body), "Opened pull request #2", "the review continues the conversation")

	s.repo.Merge(pull)
	s.Until("the session to close", func() bool { return s.onlySession().Status.Phase == v1alpha1.SessionClosed })
	assert.Equal(c.T, "Hello!\n", s.repo.File("main", "greeting.txt"))
	closed := s.onlySession()
	assert.Equal(c.T, session.UID, closed.UID)
	assert.EqualValues(c.T, 2, closed.Status.TurnCount)
	for _, turn := range closed.Status.Turns {
		assert.Empty(c.T, turn.Warnings)
	}
	assert.Len(c.T, s.Requests(name), 6)
	s.awaitComments(issue, mention+" has opened #2.", mention+" has revised #2.")
	s.awaitComments(pull, mention+" has added it.")
	assert.Empty(c.T, s.repo.PullRequests())
	s.checkRuns()
}

// install changes only the repository and the model of the sample.
func (s *story) install() {
	secret := rand.Text()
	s.MustKubectl("", "create", "secret", "generic", "parley-bot", "--from-literal=webhook="+secret,
		"--from-literal=token="+s.bot.NewToken("write:repository", "write:issue", "read:user"))
	var agent v1alpha1.Agent
	s.read("agent.yaml", &agent)
	agent.Spec.Workspace.Git.URL, agent.Spec.Providers = s.repo.URL, []v1alpha1.Provider{s.Provider(name)}
	s.Create(&agent)
	var trigger v1alpha1.AgentTrigger
	s.read("trigger.yaml", &trigger)
	trigger.Spec.Forge.URL = s.repo.URL
	s.Create(&trigger)

	ready := func(reason string) (message string) {
		s.Until("the trigger to be "+reason, func() bool {
			require.True(s.T, s.Exists(name, &trigger))
			condition := meta.FindStatusCondition(trigger.Status.Conditions, v1alpha1.ConditionReady)
			if condition == nil {
				return false
			}
			message = condition.Message
			return condition.Reason == reason
		})
		return message
	}
	for _, command := range regexp.MustCompile(`kubectl ([^&]+)`).FindAllStringSubmatch(ready(v1alpha1.ReasonSecretNotGranted), -1) {
		s.MustKubectl("", strings.Fields(command[1])...)
	}
	ready(v1alpha1.ReasonValid)
	s.repo.Webhook(trigger.Status.URL, secret)
}

func (s *story) read(file string, into client.Object) {
	data, err := os.ReadFile(sample + file)
	require.NoError(s.T, err)
	require.NoError(s.T, yaml.UnmarshalStrict(data, into))
	into.SetNamespace(s.Namespace)
}

func (s *story) onlySession() *v1alpha1.AgentSession {
	var sessions v1alpha1.AgentSessionList
	require.NoError(s.T, s.Client.List(s.T.Context(), &sessions, client.InNamespace(s.Namespace)))
	require.Len(s.T, sessions.Items, 1)
	return &sessions.Items[0]
}

// awaitComments waits for the bot's comments on a thread to be these.
func (s *story) awaitComments(number int64, want ...string) {
	s.T.Helper()
	s.Until(fmt.Sprintf("the comments %q", want), func() bool {
		return slices.EqualFunc(s.repo.Comments(number, s.bot), want, func(body, want string) bool {
			_, text := marker.Split(body)
			return text == want
		})
	})
}

// checkRuns waits for all runs to end. The merge closes the issue too, and either event may be the one that closes the session.
func (s *story) checkRuns() {
	var runs v1alpha1.AgentTriggerRunList
	s.Until("the runs to end", func() bool {
		require.NoError(s.T, s.Client.List(s.T.Context(), &runs, client.InNamespace(s.Namespace)))
		return !slices.ContainsFunc(runs.Items, func(run v1alpha1.AgentTriggerRun) bool { return !run.Status.Phase.Finished() })
	})
	var worked []string
	for i := range runs.Items {
		run := &runs.Items[i]
		if run.Status.Phase != v1alpha1.RunSkipped && run.Status.Reason != v1alpha1.ReasonClosed {
			assert.Equal(s.T, v1alpha1.RunSucceeded, run.Status.Phase)
			worked = append(worked, run.Spec.Event)
		}
	}
	assert.Len(s.T, worked, 2, "only the mention and the review ran")
}

func calling(tool, format string, args ...any) model.Reply {
	return model.Reply{Calls: []model.Call{{Name: tool, Arguments: fmt.Sprintf(format, args...)}}}
}
