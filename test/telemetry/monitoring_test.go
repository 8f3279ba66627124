package telemetry

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	prom "github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

const (
	alertsFile     = "../../config/monitoring/alerts.yaml"
	alertTestsFile = "testdata/alerts_test.yaml"
	dashboardFile  = "../../config/monitoring/dashboard.json"
	docsFile       = "../../docs/telemetry.md"
)

func read(t *testing.T, file string) string {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

func parsed(t *testing.T, file string) gjson.Result {
	data, err := yaml.YAMLToJSON([]byte(read(t, file)))
	require.NoError(t, err)
	return gjson.ParseBytes(data)
}

func promtool(t *testing.T, args ...string) {
	output, err := exec.CommandContext(t.Context(), "../../bin/tools/promtool", args...).CombinedOutput()
	require.NoError(t, err, "promtool, which hack/tools.sh test fetches: %s", output)
}

// query is an expression, and the text that names labels of its result.
type query struct{ expr, shown string }

func alertQueries(t *testing.T) (queries []query) {
	for _, rule := range parsed(t, alertsFile).Get("groups.#.rules|@flatten").Array() {
		queries = append(queries, query{rule.Get("expr").Str, rule.Get("annotations").Raw})
	}
	require.NotEmpty(t, queries)
	return queries
}

// dashboardQueries have a value in the place of each of Grafana's variables.
func dashboardQueries(t *testing.T) (queries []query) {
	require.True(t, json.Valid([]byte(read(t, dashboardFile))))
	dashboard, values :=
		parsed(t, dashboardFile), strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h", "$namespace", ".*", "$agent", ".*")
	for _, target := range dashboard.Get("panels.#.targets|@flatten").Array() {
		queries = append(queries, query{values.Replace(target.Get("expr").Str), target.Get("legendFormat").Str})
	}
	for _, variable := range dashboard.Get(`templating.list.#(type=="query")#.query`).Array() {
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Str)
		queries = append(queries, query{values.Replace(parts[1]), "{{" + parts[2] + "}}"})
	}
	require.NotEmpty(t, queries)
	return queries
}

func TestEachAlertFiresAndStaysSilentUnderPromtool(t *testing.T) {
	t.Parallel()
	promtool(t, "check", "rules", "--lint=all", "--lint-fatal", alertsFile)
	promtool(t, "test", "rules", alertTestsFile)
	cases := parsed(t, alertTestsFile).Get("tests.#.alert_rule_test|@flatten")
	for _, name := range parsed(t, alertsFile).Get("groups.#.rules.#.alert|@flatten").Array() {
		fires := map[bool]bool{}
		for _, test := range cases.Get(fmt.Sprintf("#(alertname==%q)#", name)).Array() {
			fires[test.Get("exp_alerts").Exists()] = true
		}
		assert.Len(t, fires, 2, "%s needs a case that fires and one that does not", name)
		assert.Contains(t, read(t, docsFile), "`"+name.Str+"`")
	}
}

func TestPromtoolParsesTheDashboardsQueries(t *testing.T) {
	t.Parallel()
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, q := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: panel_%d, expr: %q}\n", i, q.expr)
	}
	file := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
	promtool(t, "check", "rules", file)
}

// everything returns a scrape in which every metric has a sample.
func everything(c *scenario.Case) samples {
	c.Agent("a", scenario.NoWorkspace, scenario.Warm(1))
	c.Script("a", model.Reply{Text: "One."}, model.Reply{Status: http.StatusRequestEntityTooLarge}, c.Held("never"))
	c.Create(&v1alpha1.AgentBudget{ObjectMeta: c.Meta("b"), Spec: v1alpha1.AgentBudgetSpec{Cost: "0", Agents: []string{"other"}}})
	c.Session("lost", "absent")
	s := c.Session("s", "a")
	s.Answer("One.")
	require.Equal(c.T, v1alpha1.StopProviderError, s.Ask("Two.").StopReason)
	turn := s.Send("Three.")
	c.AwaitRequest("a", 3)
	s.Edit(scenario.Cancel(turn))
	awaitSums(c, cluster.Manager, sums{
		"parley_turns_total": 3, "parley_sessions_stalled": 1, "parley_warm_pool_size": 1, "parley_warm_pool_ready": 1,
		"parley_budget_used_ratio": 1,
	})
	c.Create(&v1alpha1.AgentTrigger{ObjectMeta: c.Meta("t"), Spec: v1alpha1.AgentTriggerSpec{
		Schedule: &v1alpha1.TriggerSchedule{Cron: "@yearly"}, Suspend: true, Prompt: "Go.",
		Session: v1alpha1.SessionTemplate{AgentRef: v1alpha1.AgentRef{Name: "a"}},
	}})
	refused, err := http.Post(cluster.Triggers.URL+"/hooks/"+c.Namespace+"/absent", "application/json", nil)
	require.NoError(c.T, err)
	require.NoError(c.T, refused.Body.Close())
	awaitSums(c, &cluster.Triggers.Program, sums{"parley_trigger_ready": 1})
	return slices.Concat(scrape(c, cluster.Manager), scrape(c, &cluster.Triggers.Program))
}

func (s samples) labels() []string {
	found := map[string]bool{}
	for _, sample := range s {
		for name := range sample.Metric {
			found[string(name)] = true
		}
	}
	delete(found, prom.MetricNameLabel)
	return slices.Sorted(maps.Keys(found))
}

// words returns those in each match of a pattern's group.
func words(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, regexp.MustCompile(`\w+`).FindAllString(match[1], -1)...)
	}
	return found
}

func TestTheRulesTheDashboardAndTheDocsNameWhatTheProgramsServe(t *testing.T) {
	scraped, docs := everything(suite.Parallel(t)), read(t, docsFile)
	queries := slices.Concat(alertQueries(t), dashboardQueries(t))
	for _, fence := range regexp.MustCompile("(?s)```promql\n(.*?)```").FindAllStringSubmatch(docs, -1) {
		for line := range strings.Lines(fence[1]) {
			queries = append(queries, query{expr: line})
		}
	}
	for _, q := range queries {
		named := slices.Concat(words(`\b(?:by|on) \((.*?)\)`, q.expr), words(`\{\{ ?(?:\$labels\.)?(\w+)`, q.shown))
		selectors := regexp.MustCompile(`(parley_\w+)(\{.*?\})?`).FindAllStringSubmatch(q.expr, -1)
		require.NotEmpty(t, selectors, q.expr)
		for _, selector := range selectors {
			series := scraped.where("__name__=" + selector[1])
			assert.NotEmpty(t, series, selector[1])
			assert.Subset(t, series.labels(), append(words(`(\w+)[=!]`, selector[2]), named...), q.expr)
			for _, matcher := range regexp.MustCompile(`(\w+)[=!~]+"([\w|]+)"`).FindAllStringSubmatch(selector[2], -1) {
				for value := range strings.SplitSeq(matcher[2], "|") {
					assert.NotEmpty(t, series.where(matcher[1]+"="+value), "%s in %s", value, q.expr)
				}
			}
		}
	}

	documented, served := map[string][]string{}, map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(parley_\\w+)` \\|.*?\\|(.*?)\\|").FindAllStringSubmatch(docs, -1) {
		labels := strings.NewReplacer("Agent", "`namespace agent`", "Provider", "`namespace agent provider model`").Replace(row[2])
		documented[row[1]] = slices.Sorted(slices.Values(words("`(.*?)`", labels)))
	}
	for _, sample := range scraped {
		// A histogram is taken by its _count.
		if name := string(sample.Metric[prom.MetricNameLabel]); strings.HasPrefix(name, "parley_") && !strings.HasSuffix(name, "_bucket") &&
			!strings.HasSuffix(name, "_sum") {
			served[strings.TrimSuffix(name, "_count")] = samples{sample}.labels()
		}
	}
	assert.Equal(t, served, documented)
}
