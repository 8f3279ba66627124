package scenario

import (
	"io"
	"net/http"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Scrape returns a program's metrics, which it gives only to a caller with the role parley-metrics-reader.
func (c *Case) Scrape(url string) string {
	c.T.Helper()
	if c.metricsToken == "" {
		c.metricsToken = c.newMetricsReader()
	}
	get := func(token string) (int, string) {
		scraper, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
		require.NoError(c.T, err)
		request, err := http.NewRequestWithContext(c.T.Context(), http.MethodGet, url, nil)
		require.NoError(c.T, err)
		response, err := scraper.Do(request)
		if err != nil {
			return 0, ""
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(c.T, err)
		return response.StatusCode, string(body)
	}
	var code int
	var metrics string
	c.Until("the metrics", func() bool {
		code, metrics = get(c.metricsToken)
		return code == http.StatusOK
	})
	code, _ = get("")
	require.Equal(c.T, http.StatusUnauthorized, code)
	return metrics
}

func (c *Case) newMetricsReader() (token string) {
	account, request := &corev1.ServiceAccount{ObjectMeta: c.Meta("")}, &authenticationv1.TokenRequest{}
	account.GenerateName = "prometheus-"
	c.Create(account)
	c.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: account.Name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "parley-metrics-reader"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: c.Namespace, Name: account.Name}},
	})
	require.NoError(c.T, c.Client.SubResource("token").Create(c.T.Context(), account, request))
	return request.Status.Token
}
