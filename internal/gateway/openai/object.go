package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"parley.dev/parley/internal/gateway/exchange"
)

// object is a JSON object of a request. Its members are taken one by one, and finish checks the
// rest, so none is ignored by accident. A member that is null is absent.
type object struct {
	// path is where the object is in the request, in the form of an error's param.
	path    string
	members map[string]json.RawMessage
	// firstErr is shared by all objects of one request.
	firstErr *error
	// files is shared too. It has the data of the request's images and files, by param.
	files map[string]string
}

func readBody(w http.ResponseWriter, r *http.Request) (*object, error) {
	members, err := exchange.Decode[map[string]json.RawMessage](w, r)
	if err != nil {
		return nil, err
	}
	return &object{members: withoutNulls(*members), firstErr: new(error)}, nil
}

func withoutNulls(members map[string]json.RawMessage) map[string]json.RawMessage {
	maps.DeleteFunc(members, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return members
}

func (o *object) param(name string) string { return strings.TrimPrefix(o.path+"."+name, ".") }

// refuse records an error in one member. The message follows the member's name.
func (o *object) refuse(code, name, format string, args ...any) {
	if *o.firstErr == nil {
		*o.firstErr = refusal(http.StatusBadRequest, code, o.param(name), "%s %s", o.param(name), fmt.Sprintf(format, args...))
	}
}

func (o *object) has(name string) bool { return o.members[name] != nil }

func (o *object) isText(name string) bool { return o.has(name) && o.members[name][0] == '"' }

func (o *object) require(name string) {
	if !o.has(name) {
		o.refuse("missing_required_parameter", name, "is required")
	}
}

// take returns a member, or the zero value if it is absent.
func take[T any](o *object, name string) (value T) {
	if !o.has(name) {
		return value
	}
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(o.members[name], &value)); is {
		o.refuse("invalid_type", name, "has a JSON %s where none can be", wrong.Value)
	}
	delete(o.members, name)
	return value
}

// child takes a member that is an object. One that is absent is empty.
func (o *object) child(name string) *object {
	return &object{o.param(name), withoutNulls(take[map[string]json.RawMessage](o, name)), o.firstErr, o.files}
}

// children takes a member that is a list of objects.
func (o *object) children(name string) (list []*object) {
	for i, members := range take[[]map[string]json.RawMessage](o, name) {
		list = append(list, &object{fmt.Sprintf("%s[%d]", o.param(name), i), withoutNulls(members), o.firstErr, o.files})
	}
	return list
}

// rule is for a parameter that changes nothing here. The zero rule is for a hint, which may have any value.
type rule struct {
	// why says what stands in the way of the parameter, and neutral has the values that ask for nothing.
	why     string
	neutral []string
}

type rules map[string]rule

func only(why string, neutral ...string) rule { return rule{why, neutral} }

func (r rule) allows(value json.RawMessage) bool {
	if r.why == "" {
		return true
	}
	// Written anew, 1.0 is 1, [ ] is [] and {"effort": null} is {}.
	var decoded any
	_ = json.Unmarshal(value, &decoded) // the whole body has been found to be JSON
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) == nil {
		decoded = withoutNulls(members)
	}
	canonical, _ := json.Marshal(decoded)
	return slices.Contains(r.neutral, string(canonical))
}

// passOver is finish for an object whose unknown members do no harm.
func (o *object) passOver(table rules) {
	maps.DeleteFunc(o.members, func(name string, _ json.RawMessage) bool { _, has := table[name]; return !has })
	o.finish(table)
}

// finish checks the remaining members against their rules, and refuses those that have none.
func (o *object) finish(tables ...rules) {
	for _, name := range slices.Sorted(maps.Keys(o.members)) {
		at := slices.IndexFunc(tables, func(table rules) bool { _, has := table[name]; return has })
		if at < 0 {
			o.refuse("unknown_parameter", name, "is not a parameter that this gateway knows")
		} else if rule := tables[at][name]; !rule.allows(o.members[name]) {
			o.refuse("unsupported_parameter", name, "can only be %s: %s", cmp.Or(strings.Join(rule.neutral, " or "), "left out"), rule.why)
		}
	}
}
