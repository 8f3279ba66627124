// Package exchange is what the gateway's routes share: the form of a route, bodies and errors.
package exchange

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/sse"
)

// MaxBody is the size of the largest request that has no files. A chat front end sends a whole conversation in each.
const MaxBody = 8 << 20

// Route is one operation of the gateway.
type Route struct {
	// Pattern is a method and a path, as http.ServeMux takes them.
	Pattern string
	// MaxBody takes the place of the usual limit, unless it is 0.
	MaxBody int64
	// Serve answers as the caller, whose rights and namespace c has. The gateway writes the error that it
	// returns, so it returns none once it has begun an answer.
	Serve func(w http.ResponseWriter, r *http.Request, c *client.Client) error
}

// Decode reads a request's JSON body, and refuses a member that T lacks. An empty body is an empty object.
func Decode[T any](w http.ResponseWriter, r *http.Request) (*T, error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if err != nil {
		return nil, Unreadable(err)
	}
	return Parse[T](data)
}

// Parse is Decode for a body that has been read.
func Parse[T any](data []byte) (*T, error) {
	body := new(T)
	if len(bytes.TrimSpace(data)) == 0 {
		return body, nil
	}
	if err := bounds.CheckJSONText(data); err != nil {
		return nil, Invalid("", "the body %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return nil, undecodable(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, Invalid("", "the body has more than one JSON value")
	}
	return body, nil
}

func undecodable(err error) error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "" {
		return Invalid("", "the body is not the JSON object that this route takes, but a JSON %s", wrong.Value)
	} else if ok {
		return Invalid(wrong.Field, "%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	// encoding/json has no type for this error.
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return Invalid(strings.Trim(name, `"`), "unknown parameter %s", name)
	}
	return Invalid("", "the body is not the JSON object that this route takes: %v", err)
}

// Reply answers with a JSON document.
func Reply[T any](w http.ResponseWriter, status int, document T) error {
	data, err := json.Marshal(document)
	if err != nil {
		return err
	}
	data = append(data, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	// A write fails only if the caller has gone.
	_, _ = sse.TimeoutWriter(w).Write(data)
	return nil
}
