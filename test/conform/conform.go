// Package conform holds a gateway's traffic to its OpenAPI document.
package conform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// Document is an OpenAPI document in which an object has only the members that it lists, unless it says otherwise.
type Document struct {
	*openapi3.T
	mux *http.ServeMux
	// Routes are the operations, by their patterns in an http.ServeMux.
	Routes map[string]*routers.Route
}

// Load reads a document, and checks that it is one.
func Load(text []byte) (*Document, error) {
	loader := openapi3.NewLoader()
	spec, err := loader.LoadFromData(text)
	if err == nil {
		err = spec.Validate(loader.Context)
	}
	if err != nil {
		return nil, err
	}
	d := &Document{T: spec, mux: http.NewServeMux(), Routes: map[string]*routers.Route{}}
	seen := map[*openapi3.Schema]bool{}
	closeAll := func(content openapi3.Content) {
		for _, media := range content {
			closeObjects(media.Schema, seen)
		}
	}
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			// OpenAPI has no way to say that a parameter is the rest of the path.
			pattern := method + " " + strings.Replace(path, "{path}", "{path...}", 1)
			d.mux.HandleFunc(pattern, func(http.ResponseWriter, *http.Request) {})
			d.Routes[pattern] = &routers.Route{Spec: spec, Path: path, PathItem: item, Method: method, Operation: operation}
			if operation.RequestBody != nil {
				closeAll(operation.RequestBody.Value.Content)
			}
			for _, response := range operation.Responses.Map() {
				closeAll(response.Value.Content)
			}
		}
	}
	return d, nil
}

// closeObjects is done here and not in the document, whose readers must put up with what later releases add.
func closeObjects(ref *openapi3.SchemaRef, seen map[*openapi3.Schema]bool) {
	if ref == nil || seen[ref.Value] {
		return
	}
	schema := ref.Value
	seen[schema] = true
	if others := &schema.AdditionalProperties; len(schema.Properties) > 0 && others.Has == nil && others.Schema == nil {
		others.Has = new(false)
	}
	for _, property := range schema.Properties {
		closeObjects(property, seen)
	}
	for _, part := range slices.Concat(schema.AnyOf, schema.OneOf, openapi3.SchemaRefs{schema.Items, schema.AdditionalProperties.Schema}) {
		closeObjects(part, seen)
	}
}

// Check returns how an exchange departs from the document. A request that was refused may be as wrong as it likes.
func (d *Document) Check(r *http.Request, body []byte, answer *httptest.ResponseRecorder) error {
	// This sets the request's pattern and its path values.
	r = r.Clone(r.Context())
	d.mux.ServeHTTP(httptest.NewRecorder(), r)
	route, refused := d.Routes[r.Pattern], answer.Code >= http.StatusBadRequest
	switch {
	case !strings.HasPrefix(r.URL.Path, "/v1/") && route == nil, r.Method == http.MethodOptions && !refused:
		// These are the console's pages, and a browser's preflight.
		return nil
	case route == nil && refused:
		return checkBody(d.Components.Responses["Error"].Value.Content, answer)
	case route == nil:
		return errors.New("the document has no such operation")
	case refused:
		return checkAnswer(route.Operation, answer)
	}
	return errors.Join(checkRequest(route, r, body), checkAnswer(route.Operation, answer))
}

func checkRequest(route *routers.Route, r *http.Request, body []byte) error {
	parameters := slices.Concat(route.PathItem.Parameters, route.Operation.Parameters)
	for name := range r.URL.Query() {
		if parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("the document has no query parameter %q", name)
		}
	}
	input := &openapi3filter.RequestValidationInput{
		Request: r, Route: route, PathParams: map[string]string{}, Options: &openapi3filter.Options{SkipSettingDefaults: true},
	}
	for _, parameter := range parameters {
		name := parameter.Value.Name
		// An empty rest of the path is the top folder.
		if name == "path" && r.PathValue(name) == "" {
			continue
		}
		input.PathParams[name] = r.PathValue(name)
		if err := openapi3filter.ValidateParameter(r.Context(), input, parameter.Value); err != nil {
			return err
		}
	}
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	schema := openapi3.NewObjectSchema().WithMaxProperties(0)
	if described := route.Operation.RequestBody; described != nil {
		media := described.Value.Content.Get("application/json")
		if media == nil {
			// The body is a file's bytes.
			return nil
		}
		schema = media.Schema.Value
	}
	return checkJSON("the request", schema, body)
}

func checkAnswer(operation *openapi3.Operation, answer *httptest.ResponseRecorder) error {
	described := operation.Responses.Status(answer.Code)
	if described == nil && answer.Code >= http.StatusBadRequest {
		described = operation.Responses.Default()
	}
	if described == nil {
		return fmt.Errorf("the document has no status %d", answer.Code)
	}
	for name, header := range described.Value.Headers {
		if header.Value.Required && answer.Header().Get(name) == "" {
			return fmt.Errorf("the answer lacks the header %s", name)
		}
	}
	if len(described.Value.Content) == 0 && answer.Body.Len() == 0 {
		return nil
	}
	return checkBody(described.Value.Content, answer)
}

func checkBody(content openapi3.Content, answer *httptest.ResponseRecorder) error {
	kind, _, _ := mime.ParseMediaType(answer.Header().Get("Content-Type")) // "" is in no document
	media := content[kind]
	switch {
	case media == nil:
		return fmt.Errorf("the document has no answer of the type %q", kind)
	case kind == "application/json":
		return checkJSON("the answer", media.Schema.Value, answer.Body.Bytes())
	case kind != "text/event-stream":
		return nil
	}
	for line := range bytes.Lines(answer.Body.Bytes()) {
		// A line with no end was cut when the caller hung up.
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok && bytes.HasSuffix(data, []byte("\n")) {
			// Data that is not JSON, such as [DONE], is described as a string.
			if !json.Valid(data) {
				data = fmt.Appendf(nil, "%q", bytes.TrimSpace(data))
			}
			if err := checkJSON("an event", media.Schema.Value, data); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkJSON(what string, schema *openapi3.Schema, data []byte) error {
	var value any
	err := json.Unmarshal(data, &value)
	if err == nil {
		err = schema.VisitJSON(value)
	}
	if err != nil {
		return fmt.Errorf("%s, %.1000s: %.2000w", what, data, err)
	}
	return nil
}
