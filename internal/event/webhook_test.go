package event

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
)

const testSecret = "0123456789abcdefghijklmnopqrstuv"

func mustWebhook(t *testing.T, prompt string, source v1alpha1.TriggerWebhook) *Webhook {
	hook, err := CompileWebhook(&v1alpha1.AgentTriggerSpec{Prompt: prompt, Webhook: &source})
	require.NoError(t, err)
	return hook
}

func mustWork(t *testing.T, hook *Webhook, header http.Header, body string) Work {
	work, err := hook.Work(header, []byte(body))
	require.NoError(t, err)
	return work
}

func signedHeader(id string, at time.Time, body string) http.Header {
	mac := hmac.New(sha256.New, []byte(testSecret))
	mac.Write(fmt.Appendf(nil, "%s.%d.%s", id, at.Unix(), body))
	return http.Header{
		"Webhook-Id": {id}, "Webhook-Timestamp": {fmt.Sprint(at.Unix())},
		"Webhook-Signature": {"v1,b2xk v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
}

func TestSignedRequestsAreVerified(t *testing.T) {
	t.Parallel()
	hook := mustWebhook(t, "Go.", v1alpha1.TriggerWebhook{SigningSecretRef: &v1alpha1.KeyRef{}})
	key, body := base64.StdEncoding.EncodeToString([]byte(testSecret)), []byte("{}")
	for _, secret := range []string{key, "whsec_" + key + "\r\n", strings.TrimRight(key, "=")} {
		verify, err := hook.Verifier([]byte(secret))
		require.NoError(t, err)
		header := signedHeader("a", time.Now(), "{}")
		require.NoError(t, verify(header, body))
		require.Error(t, verify(header, []byte("[]")))
		header.Set("Webhook-Id", "b")
		require.Error(t, verify(header, body))
		require.Error(t, verify(signedHeader("a", time.Now().Add(-6*time.Minute), "{}"), body))
		require.Error(t, verify(http.Header{"Authorization": {"Bearer " + key}}, body))
	}
	for secret, want := range map[string]string{
		"": "16 bytes", "whsec_\n": "16 bytes", "c2hvcnQ=": "16 bytes", "a long pass phrase!": "base64",
	} {
		_, err := hook.Verifier([]byte(secret))
		assert.ErrorContains(t, err, want)
	}
}

func TestBearerTokensAreVerified(t *testing.T) {
	t.Parallel()
	hook := mustWebhook(t, "Go.", v1alpha1.TriggerWebhook{})
	verify, err := hook.Verifier([]byte(testSecret + "\n"))
	require.NoError(t, err)
	const noToken = "Bearer "
	for value, want := range map[string]bool{
		"Bearer " + testSecret: true, "bearer  " + testSecret: true,
		"": false, noToken: false, testSecret: false, "Basic " + testSecret: false, "Bearer " + testSecret[1:]: false,
	} {
		assert.Equal(t, want, verify(http.Header{"Authorization": {value}}, nil) == nil, value)
	}
	for _, secret := range []string{"", "\n", "hunter2", testSecret + "\nmore"} {
		_, err := hook.Verifier([]byte(secret))
		assert.ErrorContains(t, err, "the token must")
	}
}

func TestExpressionsSeeNoCredentialAndNoUnsignedHeader(t *testing.T) {
	t.Parallel()
	header := signedHeader("a", time.Now(), "{}")
	for name, value := range map[string]string{
		"Authorization": "Bearer " + testSecret, "Cookie": "c", "X-Api-Key": "k", "X-Copy": testSecret, "X-Kind": "push", "Idempotency-Key": "i",
	} {
		header.Set(name, value)
	}
	const prompt = "{{ headers.map(name, name).join(' ') }}"
	signed := mustWork(t, mustWebhook(t, prompt, v1alpha1.TriggerWebhook{SigningSecretRef: &v1alpha1.KeyRef{}}), header, "{}")
	assert.Equal(t, "«webhook-id»", withShortMarks(signed.Prompt))
	assert.Equal(t, "webhook:a", signed.ID)
	bearer := mustWork(t, mustWebhook(t, prompt, v1alpha1.TriggerWebhook{}), header, "{}")
	assert.Equal(t, "«idempotency-key webhook-id webhook-timestamp x-kind»", withShortMarks(bearer.Prompt))
}

func TestDefaultIDIsAHeaderOrElseTheBodysDigest(t *testing.T) {
	t.Parallel()
	hook := mustWebhook(t, "Go.", v1alpha1.TriggerWebhook{})
	assert.Equal(t, "webhook:a", mustWork(t, hook, http.Header{"Webhook-Id": {"a"}, "Idempotency-Key": {"b"}}, "1").ID)
	assert.Equal(t, "webhook:b", mustWork(t, hook, http.Header{"Idempotency-Key": {"b"}}, "1").ID)
	assert.Equal(t, fmt.Sprintf("webhook:sha256:%x", sha256.Sum256([]byte("1"))), mustWork(t, hook, nil, "1").ID)
}

func TestExpressionsChooseTheEventsTheSubjectAndTheID(t *testing.T) {
	t.Parallel()
	hook := mustWebhook(t, "Go.", v1alpha1.TriggerWebhook{Filter: "body.run", Subject: "body.?on.orValue('')", ID: "body.id"})
	work := mustWork(t, hook, nil, `{"run":true,"on":"db","id":9007199254740993}`)
	assert.Equal(t, []string{"webhook:9007199254740993", "db", "Webhook db"}, []string{work.ID, work.Subject, work.Summary})
	long := `{"run":true,"id":"` + strings.Repeat("x", 1000)
	assert.NotEqual(t, mustWork(t, hook, nil, long+`a"}`).ID, mustWork(t, hook, nil, long+`b"}`).ID)

	_, err := hook.Work(nil, []byte(`{"run":false}`))
	var skip *SkipError
	require.ErrorAs(t, err, &skip)
	assert.Equal(t, ReasonFiltered, skip.Reason)
	for body, want := range map[string]string{
		`{}`:                                "spec.webhook.filter: line 1, column 1: no such key: run",
		`{"run":"yes"}`:                     "must give a bool, and gave string",
		`{"run":true,"id":""}`:              "spec.webhook.id: line 1, column 1: the id came out empty",
		`{"run":true,"id":null}`:            "must give a string or an integer",
		`a=1`:                               "the body is not JSON: at byte 1",
		`{} {}`:                             "must be one JSON value",
		``:                                  "the body is empty",
		"{\"id\":\"caf\xe9\"}":              "the body is not UTF-8 text",
		strings.Repeat("[", 100_000):        "depth",
		strings.Repeat(" ", MaxBodyBytes+1): "the limit is 1 MiB",
	} {
		_, err := hook.Work(nil, []byte(body))
		assert.ErrorContains(t, err, want)
	}
	_, err = CompileWebhook(&v1alpha1.AgentTriggerSpec{Prompt: "Go.", Webhook: &v1alpha1.TriggerWebhook{Filter: "'yes'"}})
	assert.ErrorContains(t, err, "spec.webhook.filter: line 1, column 1: the expression must give a bool")
}

func TestLoopsOverTheLargestBodyAreWithinTheCostLimit(t *testing.T) {
	t.Parallel()
	item := `{"name":"` + strings.Repeat("x", 400) + `","on":true}`
	hook := mustWebhook(t, "{{ size(body) }}", v1alpha1.TriggerWebhook{ID: "body.filter(a, a.on).map(a, a.name + '@').sort().join(',')"})
	assert.Equal(t, "2401", mustWork(t, hook, nil, "["+strings.Repeat(item+",", 2400)+item+"]").Prompt)
}

func TestARunByHandNeedsNeitherAPayloadNorAnID(t *testing.T) {
	t.Parallel()
	work, err := ManualWork(&v1alpha1.AgentTriggerSpec{Prompt: "{{ body }}", Webhook: &v1alpha1.TriggerWebhook{ID: "headers['x-id']"}}, "")
	require.NoError(t, err)
	assert.Equal(t, "«{}»", withShortMarks(work.Prompt))
}
