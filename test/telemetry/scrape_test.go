package telemetry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	prom "github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/scenario"
)

// samples is one scrape.
type samples prom.Vector

// readerToken is that of an account with the role parley-metrics-reader.
var readerToken string

func addReader(ctx context.Context) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "parley-system", Name: "prometheus"}}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: account.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "parley-metrics-reader"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	}
	token := &authenticationv1.TokenRequest{}
	err := errors.Join(
		suite.Client.Create(ctx, binding), suite.Client.Create(ctx, account), suite.Client.SubResource("token").Create(ctx, account, token))
	readerToken = token.Status.Token
	return err
}

// getMetrics verifies the manager as the docs say, and waits for one that is starting. The token may be empty.
func getMetrics(c *scenario.Case, manager *localcluster.Program, token string) (response *http.Response) {
	c.T.Helper()
	var ca corev1.Secret
	require.NoError(c.T, c.Client.Get(c.T.Context(), types.NamespacedName{Namespace: "parley-system", Name: "parley-link-ca"}, &ca))
	trust := rest.TLSClientConfig{CAData: ca.Data["ca.crt"], ServerName: "parley-live.parley-system.svc"}
	if manager == &cluster.Triggers.Program {
		trust = rest.TLSClientConfig{Insecure: true}
	}
	scraper, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: trust})
	require.NoError(c.T, err)
	c.Until("the manager's metrics", func() bool {
		request, err := http.NewRequestWithContext(c.T.Context(), http.MethodGet, manager.Metrics, nil)
		require.NoError(c.T, err)
		response, err = scraper.Do(request) //nolint:bodyclose // the caller closes it
		return err == nil
	})
	return response
}

func scrape(c *scenario.Case, manager *localcluster.Program) samples {
	c.T.Helper()
	response := getMetrics(c, manager, readerToken)
	defer response.Body.Close()
	require.Equal(c.T, http.StatusOK, response.StatusCode)
	parser := expfmt.NewTextParser(prom.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(c.T, err)
	vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	require.NoError(c.T, err)
	return samples(vector)
}

// where keeps the samples that have a label, given as name=value.
func (s samples) where(label string) samples {
	name, value, _ := strings.Cut(label, "=")
	return slices.DeleteFunc(slices.Clone(s), func(sample *prom.Sample) bool { return string(sample.Metric[prom.LabelName(name)]) != value })
}

// sum adds up what a selector picks. That is a metric's name and any labels, with spaces between.
func (s samples) sum(selector string) (total float64) {
	for _, label := range strings.Fields("__name__=" + selector) {
		s = s.where(label)
	}
	for _, sample := range s {
		total += float64(sample.Value)
	}
	return total
}

type sums map[string]float64

// awaitSums waits for one scrape in which each selector has its sum, in the test's namespace.
func awaitSums(c *scenario.Case, manager *localcluster.Program, want sums) {
	c.T.Helper()
	got := sums{}
	defer func() {
		if !maps.Equal(want, got) {
			c.T.Logf("the last scrape had %v", got)
		}
	}()
	c.Until(fmt.Sprint(want), func() bool {
		ours := scrape(c, manager).where("namespace=" + c.Namespace)
		for selector := range want {
			got[selector] = ours.sum(selector)
		}
		return maps.Equal(want, got)
	})
}

// plainTurns is what so many turns of one improvised reply add up to, at the price that providers sets.
func plainTurns(n float64) sums {
	return sums{"parley_turns_total": n, "parley_model_calls_total": n, "parley_tokens_total": 15 * n, "parley_cost_total": 20 * n}
}
