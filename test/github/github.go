// Package github holds tests' payloads, and a mock's requests and replies, to GitHub's published API description.
// extract.mjs makes the extract of it that is embedded here.
package github

import (
	"bytes"
	"cmp"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
)

//go:embed description.json.gz
var compressed []byte

var schemas = sync.OnceValues(func() (map[string]json.RawMessage, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	var description struct{ Schemas map[string]json.RawMessage }
	err = json.NewDecoder(reader).Decode(&description)
	return description.Schemas, err
})

// Check returns how a JSON document departs from a schema, such as that of the webhook issues-opened.
func Check(name, document string) error {
	all, err := schemas()
	if err != nil {
		return err
	}
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(all[name]))
	if err != nil {
		return fmt.Errorf("the extract of GitHub's description has no %q", name)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:github", source); err != nil {
		return err
	}
	schema, err := compiler.Compile("urn:github")
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

// Handler returns a reply's status and its JSON. It may set headers. The request's body has been read for it.
type Handler func(header http.Header, request *http.Request, body string) (status int, reply string)

// Reply is a Handler that always gives the same.
func Reply(status int, reply string) Handler {
	return func(http.Header, *http.Request, string) (int, string) { return status, reply }
}

// Serve starts a mock of GitHub Enterprise Server, and returns its URL. The keys are operations as the description
// spells them, such as "GET /repos/{owner}/{repo}". One handler runs at a time.
func Serve(t *testing.T, handlers map[string]Handler) string {
	var one sync.Mutex
	serve := func(operation string, handle Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			one.Lock()
			defer one.Unlock()
			body, err := io.ReadAll(r.Body)
			assert.NoError(t, err)
			query, err := json.Marshal(r.URL.Query())
			assert.NoError(t, err)
			assert.NoError(t, Check(operation+" query", string(query)), operation)
			if len(body) > 0 {
				assert.NoError(t, Check(operation+" request", string(body)), operation)
			}
			w.Header().Set("Content-Type", "application/json")
			status, reply := handle(w.Header(), r, string(body))
			if status < http.StatusMultipleChoices {
				assert.NoError(t, Check(fmt.Sprint(operation, " ", status), cmp.Or(reply, "null")), operation)
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, reply) // the client may have gone
		}
	}
	routes := http.NewServeMux()
	for operation, handle := range handlers {
		routes.Handle(strings.Replace(operation, " ", " /api/v3", 1), serve(operation, handle))
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}
