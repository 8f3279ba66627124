package envtest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func chainOf(c *scenario.Case, apis ...v1alpha1.WireAPI) func(*agentSpec) {
	return func(a *agentSpec) {
		a.Providers = nil
		for i, api := range apis {
			p := c.Provider([]string{"first", "second", "third"}[i])
			p.API = api
			a.Providers = append(a.Providers, p)
		}
	}
}

var (
	throttled = model.Reply{Status: 429, Header: map[string]string{"Retry-After": "300"}, Body: `{"error":{"message":"slow down"}}`}
	broken    = model.Reply{Status: 500, Body: `{"error":{"message":"on fire"}}`}
)

func TestAToolLoopMovesAcrossAllThreeAPIs(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", chainOf(c, v1alpha1.APIChatCompletions, v1alpha1.APIResponses, v1alpha1.APIMessages))
	c.Script("first", model.Bash("echo one >> log"), broken)
	c.Script("second", model.Bash("echo two >> log"), broken)
	c.Script("third", model.Bash("cat log"))
	s := c.Session("s", "a")

	turn := s.Ask("Go.")
	assert.Equal(t, "one\ntwo\n", turn.Output)
	assert.Equal(t, "third", turn.Provider)
	for name, api := range map[string]string{"first": model.ChatCompletions, "second": model.Responses, "third": model.Messages} {
		for _, request := range c.Requests(name) {
			assert.Equal(t, api, request.API)
		}
	}
	assert.Contains(t, s.AwaitCondition(v1alpha1.ConditionProviderAvailable, metav1.ConditionTrue, v1alpha1.ReasonFallback), "on fire")
	assert.Contains(t, s.AwaitEvent("ProviderFallback").Message, "on fire")

	assert.Equal(t, "first", s.Ask("The primary is restored.").Provider)
	s.AwaitEvent("ProviderRestored")
}

func TestACooldownOutlastsSleepAndEndsWithAReset(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, chainOf(c, "", ""))
	c.Script("first", throttled)
	s := c.Session("s", "a", idleAfterASecond, scenario.Turn("one", "Go."))
	turn := s.Completed("one")
	s.AwaitSleep()
	primary := s.Get().Status.Providers[0]
	assert.Contains(t, primary.LastError, "slow down")
	require.NotNil(t, primary.CooldownUntil)
	assert.WithinRange(t, primary.CooldownUntil.Time, turn.StartedAt.Add(300*time.Second), turn.FinishedAt.Add(301*time.Second))

	assert.Equal(t, "second", s.Ask("Again.").Provider)
	assert.Len(t, c.Requests("first"), 1)
	s.Edit(func(spec *sessionSpec) { spec.BreakerReset = "now" })
	assert.Equal(t, "first", s.Ask("Once more.").Provider)
}

func TestAnExhaustedChainNamesEachProvider(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, chainOf(c, "", ""))
	c.Script("first", broken)
	c.Script("second", model.Reply{Status: 401, Body: `{"error":{"message":"who are you"}}`})
	s := c.Session("s", "a")
	turn := s.Ask("Go.")
	assert.Equal(t, v1alpha1.StopProviderError, turn.StopReason)
	assert.Regexp(t, "first.*on fire.*second.*who are you", turn.Message)
	s.AwaitCondition(v1alpha1.ConditionProviderAvailable, metav1.ConditionFalse, v1alpha1.ReasonChainExhausted)
	s.Answer("Again.")
	s.AwaitCondition(v1alpha1.ConditionProviderAvailable, metav1.ConditionTrue, v1alpha1.ReasonPrimary)
}

// openBreaker returns a session of Agent a whose breaker is open. The Agent also offers a provider that works.
func openBreaker(c *scenario.Case, changes ...func(*sessionSpec)) *scenario.Session {
	c.Agent("a", scenario.NoWorkspace, chainOf(c, "", ""), func(a *agentSpec) {
		a.Breaker.Threshold, a.Providers[0].StaleTimeout = new(int32(2)), duration(time.Second)
	})
	c.Script("first", c.Held("never"), c.Held("never"))
	s := c.Session("s", "a", append(changes, func(spec *sessionSpec) { spec.Providers = []string{"first"} })...)
	s.Ask("One.")
	require.EqualValues(c.T, 1, s.Get().Status.Breaker.StaleStreak)
	s.Ask("Two.")
	s.AwaitCondition(v1alpha1.ConditionProviderAvailable, metav1.ConditionFalse, v1alpha1.ReasonBreakerOpen)
	return s
}

var (
	open   = &v1alpha1.BreakerStatus{State: v1alpha1.BreakerOpen, StaleStreak: 2, Threshold: 2}
	closed = &v1alpha1.BreakerStatus{State: v1alpha1.BreakerClosed, Threshold: 2}
)

func TestAnOpenBreakerOutlastsSleepUntilItIsReset(t *testing.T) {
	c := suite.Parallel(t)
	s := openBreaker(c, idleAfterASecond)
	s.AwaitEvent("BreakerOpened")
	s.AwaitSleep()
	assert.Regexp(t, `\ns +a +Idle +first +Open `, c.MustKubectl("", "get", "agentsessions"))

	turn := s.Ask("Three.")
	assert.Equal(t, v1alpha1.StopBreakerOpen, turn.StopReason)
	assert.Regexp(t, "unresponsive.*breakerReset", turn.Message)
	assert.Len(t, c.Requests("first"), 2)
	assert.Equal(t, open, s.Get().Status.Breaker)

	s.AwaitSleep()
	s.Edit(func(spec *sessionSpec) { spec.BreakerReset = "1" })
	s.Await("the reset", func(got *status) bool {
		return got.Breaker.State == v1alpha1.BreakerClosed && got.Breaker.LastReset == "1"
	})
	s.Answer("Four.")
}

func TestSwitchingModelResetsTheBreakerInTheSamePod(t *testing.T) {
	c := suite.Parallel(t)
	s := openBreaker(c)
	pod := s.Pod()
	s.Edit(func(spec *sessionSpec) { spec.Providers = []string{"second", "first"} })
	got := s.AwaitBound()
	assert.Equal(t, closed, got.Breaker)
	assert.Equal(t, &v1alpha1.ActiveProvider{Name: "second", Model: c.Provider("second").Model}, got.Provider)
	s.AwaitEvent("ModelSwitched")
	assert.Equal(t, "second", s.Ask("Go.").Provider)
	assert.Equal(t, pod.UID, s.Pod().UID)
}

func TestFailedSwitchKeepsBreakerOpen(t *testing.T) {
	c := suite.Parallel(t)
	s := openBreaker(c)
	s.Edit(func(spec *sessionSpec) { spec.Providers = []string{"absent"} })
	assert.Contains(t, s.AwaitCondition(v1alpha1.ConditionAgentBound, metav1.ConditionFalse, v1alpha1.ReasonProviderNotFound), "first, second")
	assert.Equal(t, open, s.Get().Status.Breaker)

	c.Agent("b", scenario.KeyFrom("late"), func(a *agentSpec) { a.Breaker.Threshold = new(int32(2)) })
	s.Edit(scenario.SwitchTo("b"), func(spec *sessionSpec) { spec.Providers = nil })
	s.AwaitCondition(v1alpha1.ConditionAgentBound, metav1.ConditionFalse, v1alpha1.ReasonKeyMissing)
	assert.Equal(t, open, s.Get().Status.Breaker)

	c.SetKey("late", "a-key-at-last")
	assert.Equal(t, closed, s.AwaitBound().Breaker)
}

func TestCostIsExactAndABudgetHoldsUntilItIsRaised(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, func(a *agentSpec) {
		a.Providers[0].Price = &v1alpha1.Price{InputPerMillion: "0.1", OutputPerMillion: "0.2"}
	})
	budget := func(cost string) func(*sessionSpec) {
		return func(spec *sessionSpec) { spec.Limits.Session.Cost = cost }
	}
	s := c.Session("s", "a", budget("0.000002"))
	assert.Equal(t, "0.000002", s.Ask("One.").Usage.Cost)
	turn := s.Ask("Two.")
	assert.Equal(t, v1alpha1.StopBudgetExceeded, turn.StopReason)
	assert.Contains(t, turn.Message, "limits.session.cost")
	assert.Len(t, c.Requests("a"), 1)

	s.Edit(budget("1"))
	s.Answer("Three.")
	assert.Equal(t, "0.000004", s.Get().Status.Usage.Cost)

	c.EditAgent("a", func(a *agentSpec) { a.Providers[0].Price = nil })
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonPriceMissing), `provider "a"`)
}

func TestTheModelProxyTakesPrefixedModels(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, func(a *agentSpec) {
		a.ModelProxy = &v1alpha1.ModelProxy{BaseURL: model.ClusterURL + "/", APIKeySecretRef: &v1alpha1.KeyRef{Name: "gateway", Key: "key"}}
		a.Providers[0].BaseURL, a.Providers[0].Model = "", v1alpha1.ModelProxyPrefix+a.Providers[0].Model
	})
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonKeyMissing), "spec.modelProxy.apiKeySecretRef")
	c.SetKey("gateway", "the-gateway-key")
	s.Completed("one")
	assert.Equal(t, "Bearer the-gateway-key", c.AwaitRequest("a", 1).Header.Get("Authorization"))
}

func TestAKeyRotatesWithoutARestartAndIsNeverShown(t *testing.T) {
	c := suite.Parallel(t)
	const key = "sk-very-secret-0123456789"
	c.SetKey("keys", "sk-the-first-key")
	c.Agent("a", scenario.NoWorkspace, scenario.KeyFrom("keys"))
	s := c.Session("s", "a")
	s.Answer("One.")
	pod := s.Pod()

	c.SetKey("keys", key)
	// The kubelet refreshes a pod's volumes when the pod changes.
	c.MustKubectl("", "annotate", "pod", pod.Name, "refresh=now")
	c.Until("the new key to be used", func() bool {
		s.Edit(emptyInbox)
		s.Answer("Again.")
		requests := c.Requests("a")
		return strings.HasSuffix(requests[len(requests)-1].Header.Get("Authorization"), key)
	})
	assert.Equal(t, pod.UID, s.Pod().UID)

	c.Script("a", model.Reply{Status: 401, Body: `{"error":{"message":"Incorrect API key provided: ` + key + `"}}`})
	assert.Contains(t, s.Ask("Echo it.").Message, "Incorrect API key")
	s.AwaitEvent("TurnFailed")
	managerLog, err := cluster.Manager.Log()
	require.NoError(t, err)
	podLogs, err := cluster.Logs(c.Namespace)
	require.NoError(t, err)
	assert.NotContains(t, c.MustKubectl("", "get", "agentsessions,events,pods", "-o", "json")+managerLog+podLogs, key)
}
