// Package openai drives the gateway with OpenAI's own SDKs. It is apart from test/envtest because the Go
// SDK is slow to compile and to link.
package openai

import (
	"errors"
	"net/http"
	"reflect"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/respjson"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/localsuite"
	"parley.dev/parley/test/scenario"
)

// echo is how the scripted model begins a reply that no script has given it.
const echo = "I am a scripted model, not an LLM. You said: "

var suite *scenario.Suite

func TestMain(m *testing.M) {
	localsuite.Main(8, localcluster.Options{}, func(local *localsuite.Local) error {
		suite = local.Suite
		local.Run(m)
		return nil
	})
}

// rig is a test with a gateway, and the SDK as it comes, retries included.
type rig struct {
	*scenario.Case
	sdk        openai.Client
	url, token string
}

// newRig makes the Agent "a".
func newRig(t *testing.T, changes ...func(*v1alpha1.AgentSpec)) *rig {
	r := &rig{Case: suite.Parallel(t)}
	r.Agent("a", changes...)
	r.url, r.token = r.Gateway()
	r.sdk = openai.NewClient(option.WithBaseURL(r.url+"/v1"), option.WithAPIKey(r.token))
	return r
}

// as gives a user a role, and returns the options that send a request with their rights.
func (r *rig) as(user, role string) []option.RequestOption {
	r.MustKubectl("", "create", "rolebinding", user, role, "--user="+user)
	options := through(r.GatewayAs(user))
	r.Until("the role to take effect", func() bool { _, err := r.sdk.Models.List(r.Context(), options...); return err == nil })
	return options
}

// through returns the options that send a request to another gateway.
func through(url, token string) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(url + "/v1"), option.WithAPIKey(token)}
}

func (r *rig) sessions() []v1alpha1.AgentSession {
	list, err := r.Parley("").Sessions(r.Context())
	require.NoError(r.T, err)
	return list.Items
}

func (r *rig) session(name string) *scenario.Session {
	return &scenario.Session{Case: r.Case, Name: name}
}

// lastTurn waits for a session's latest turn to be in a phase.
func (r *rig) lastTurn(session string, phase v1alpha1.TurnPhase) *v1alpha1.AgentSessionStatus {
	return r.session(session).Await("a turn that is "+string(phase), func(status *v1alpha1.AgentSessionStatus) bool {
		return len(status.Turns) > 0 && status.Turns[len(status.Turns)-1].Phase == phase
	})
}

// sessionInto notes which session answers a request.
func sessionInto(name *string) option.RequestOption {
	return option.WithMiddleware(func(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		response, err := next(request)
		if err == nil {
			*name = response.Header.Get("Parley-Session")
		}
		return response, err
	})
}

// refused checks an error as the SDK has read it.
func refused(t testing.TB, err error, status int, code, param string) (message string) {
	t.Helper()
	failure, is := errors.AsType[*openai.Error](err)
	require.True(t, is, "%v is not an error of the API", err)
	assert.Equal(t, []any{status, code, param}, []any{failure.StatusCode, failure.Code, failure.Param}, failure.Message)
	return failure.Message
}

// assertComplete checks that an object has each member that the SDK marks as required, at any depth.
func assertComplete[T any](t testing.TB, object T) {
	t.Helper()
	checkRequired(t, reflect.ValueOf(object))
}

func checkRequired(t testing.TB, value reflect.Value) {
	t.Helper()
	value = reflect.Indirect(value)
	if value.Kind() == reflect.Slice {
		for i := range value.Len() {
			checkRequired(t, value.Index(i))
		}
	}
	if value.Kind() != reflect.Struct || !value.FieldByName("JSON").IsValid() {
		return
	}
	for field := range value.Type().Fields() {
		seen := value.FieldByName("JSON").FieldByName(field.Name)
		if !seen.IsValid() {
			continue
		}
		if member := seen.Interface().(respjson.Field); member.Valid() {
			checkRequired(t, value.FieldByIndex(field.Index))
		} else if member.Raw() != respjson.Null && (member.Raw() != respjson.Omitted || field.Tag.Get("api") == "required") {
			t.Errorf("%s.%s is missing, or of another type: %q", value.Type(), field.Name, member.Raw())
		}
	}
}
