package inbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
)

// functionName is what every provider takes.
var functionName = regexp.MustCompile(`^[-A-Za-z0-9_]{1,64}$`)

// Posted is the body of a posted turn. A caller's tools are never in a spec, since their results need the live API anyway.
type Posted struct {
	v1alpha1.Turn
	CallerTools *live.CallerTools `json:"callerTools,omitempty"`
}

// CheckTools refuses tools that no session could take. They may be nil.
func CheckTools(tools *live.CallerTools) error {
	switch {
	case tools == nil:
		return nil
	case len(tools.Functions) > live.MaxCallerFunctions:
		return fmt.Errorf("there are %d functions, and the limit is %d", len(tools.Functions), live.MaxCallerFunctions)
	case tools.Required && len(tools.Functions) == 0:
		return errors.New("a call is required, and there is no function to call")
	}
	size, seen := len(tools.Instructions), map[string]bool{}
	for _, function := range tools.Functions {
		if err := checkFunction(&function); err != nil {
			return err
		}
		if seen[function.Name] {
			return fmt.Errorf("two functions have the name %q", function.Name)
		}
		seen[function.Name] = true
		size += len(function.Name) + len(function.Description) + len(function.Parameters)
	}
	if size > live.MaxCallerToolsBytes {
		return fmt.Errorf("the functions and the instructions have %d bytes, and the limit is %d MiB", size, live.MaxCallerToolsBytes>>20)
	}
	return nil
}

func checkFunction(function *live.Function) error {
	if !functionName.MatchString(function.Name) {
		return fmt.Errorf("%.80q is no function's name: use up to 64 letters, digits, '_' and '-'", function.Name)
	}
	if len(function.Parameters) == 0 {
		return nil
	}
	if err := bounds.CheckJSONText(function.Parameters); err != nil {
		return fmt.Errorf("the schema of function %q %w", function.Name, err)
	}
	var schema struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(function.Parameters, &schema) != nil || schema.Type != "" && schema.Type != "object" {
		return fmt.Errorf("the parameters of function %q must be the JSON Schema of an object", function.Name)
	}
	return nil
}

// CheckResults refuses results that no turn could take.
func CheckResults(posted *live.CallerResults) error {
	if len(posted.Results) == 0 {
		return errors.New("there is no result")
	}
	seen := map[string]bool{}
	for _, result := range posted.Results {
		switch {
		case !namePattern.MatchString(result.CallID):
			return fmt.Errorf("%.80q is no call's id", result.CallID)
		case seen[result.CallID]:
			return fmt.Errorf("the call %s has two results", result.CallID)
		case len(result.Output) > live.MaxCallerResultBytes:
			return fmt.Errorf("the result of call %s has %d bytes, and the limit is %d MiB",
				result.CallID, len(result.Output), live.MaxCallerResultBytes>>20)
		}
		seen[result.CallID] = true
	}
	if len(posted.OutputSchema) > 0 {
		if posted.Tools == nil {
			return errors.New("an output schema goes only with tools, which may be empty")
		}
		if _, err := checkSchema(&v1alpha1.Turn{OutputSchema: &runtime.RawExtension{Raw: posted.OutputSchema}}); err != nil {
			return err
		}
	}
	return CheckTools(posted.Tools)
}
