package gateway

import (
	"encoding/json"
	"maps"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/test/conform"
)

func document(t *testing.T) *conform.Document {
	d, err := conform.Load(OpenAPI)
	require.NoError(t, err)
	return d
}

func TestTheServedDocumentHasEveryRouteAndNoOther(t *testing.T) {
	served, err := conform.Load(newRig(t, Options{}).get("/v1/openapi.json").Body.Bytes())
	require.NoError(t, err)
	patterns := []string{"GET /healthz", "GET /v1/openapi.json"}
	for _, route := range routes(false) {
		patterns = append(patterns, route.Pattern)
	}
	assert.ElementsMatch(t, patterns, slices.Collect(maps.Keys(served.Routes)))
}

// No test has every kind of event pass through the gateway, so the types are compared.
func TestTheDocumentHasEveryFieldOfTheLiveAPI(t *testing.T) {
	var compare func(at string, kind reflect.Type, schema *openapi3.Schema)
	compare = func(at string, kind reflect.Type, schema *openapi3.Schema) {
		switch scalar := map[reflect.Kind]string{
			reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Map: "object",
		}[kind.Kind()]; {
		case kind == reflect.TypeFor[json.RawMessage]():
		case kind == reflect.TypeFor[time.Time]():
			assert.Equal(t, "date-time", schema.Format, at)
		case scalar != "":
			assert.True(t, schema.Type.Is(scalar), "%s is a %s", at, scalar)
		case kind.Kind() == reflect.Pointer:
			compare(at, kind.Elem(), schema)
		case kind.Kind() == reflect.Slice:
			compare(at+"[]", kind.Elem(), schema.Items.Value)
		default:
			assert.Len(t, schema.Properties, kind.NumField(), at)
			for field := range kind.Fields() {
				name, _, optional := strings.Cut(field.Tag.Get("json"), ",omit")
				if assert.NotNil(t, schema.Properties[name], "the document lacks %s.%s", at, name) {
					assert.Equal(t, !optional, slices.Contains(schema.Required, name), "whether %s.%s is required", at, name)
					compare(at+"."+name, field.Type, schema.Properties[name].Value)
				}
			}
		}
	}
	schemas := document(t).Components.Schemas
	for _, kind := range []reflect.Type{reflect.TypeFor[live.Event](), reflect.TypeFor[live.Transcript](), reflect.TypeFor[live.Directory]()} {
		compare(kind.Name(), kind, schemas[kind.Name()].Value)
	}
}

func TestWhatDepartsFromTheDocumentIsCaught(t *testing.T) {
	const caller, asJSON = `{"user":"u","namespace":"n"}`, "application/json"
	d := document(t)
	for _, exchange := range []struct {
		request, body string
		status        int
		kind, answer  string
		says          string
	}{
		{"GET /v1/me", "", 200, asJSON, `{"user":"u","namespace":"n","extra":1}`, `"extra"`},
		{"GET /v1/me", "", 200, asJSON, `{"user":"u"}`, `"namespace" is missing`},
		{"GET /v1/me", "", 201, asJSON, caller, "no status 201"},
		{"GET /v1/me", "", 200, "text/html", caller, "text/html"},
		{"GET /v1/me?extra=1", "", 200, asJSON, caller, `query parameter "extra"`},
		{"GET /v1/me", "", 404, asJSON, `{"error":"no"}`, "must be an object"},
		{"GET /v1/you", "", 200, asJSON, caller, "no such operation"},
		{"GET /v1/you", "", 404, "text/plain", "404 page not found", "text/plain"},
		{"POST /v1/sessions/s/switch-agent", `{"agent_id":"a","extra":1}`, 200, asJSON, `{"session_id":"s","agent_id":"a"}`, `"extra"`},
		{"GET /v1/sessions/s/transcript?limit=0", "", 200, asJSON, `{"messages":[]}`, `"limit"`},
		{"GET /v1/sessions?watch=true", "", 200, "text/event-stream", "data: {\"id\":\"s\"}\n\ndata: {\"id\":\"s\",\"extra\":1}\n\n", `"extra"`},
	} {
		method, target, _ := strings.Cut(exchange.request, " ")
		answer := httptest.NewRecorder()
		answer.Header().Set("Content-Type", exchange.kind)
		answer.WriteHeader(exchange.status)
		answer.Body.WriteString(exchange.answer)
		assert.ErrorContains(t, d.Check(httptest.NewRequest(method, target, nil), []byte(exchange.body), answer), exchange.says, "%+v", exchange)
	}
}
