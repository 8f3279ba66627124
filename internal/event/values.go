package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"parley.dev/parley/internal/bom"
	"parley.dev/parley/internal/bounds"
)

// MaxBodyBytes is the limit of a webhook's body.
const MaxBodyBytes = 1 << 20

// decodeBody returns a JSON document as the value of the variable body.
func decodeBody(body []byte) (any, error) {
	// The decoder would replace such bytes in silence, and two ids could become one.
	if err := bounds.CheckText(string(body)); err != nil {
		return nil, fmt.Errorf("the body %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(bom.Strip(body)))
	decoder.UseNumber()
	var value any
	var syntax *json.SyntaxError
	switch err := decoder.Decode(&value); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the body is empty, and must be JSON")
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("the body is not JSON: at byte %d: %w", syntax.Offset, err)
	case err != nil:
		return nil, fmt.Errorf("the body is not JSON: %w", err)
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the body must be one JSON value, and has more after byte %d", end)
	}
	return exactNumbers(value), nil
}

// exactNumbers gives each number the type of CEL that holds it. One that fits none becomes the string of its digits.
func exactNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = exactNumbers(item)
		}
	case []any:
		for i, item := range value {
			value[i] = exactNumbers(item)
		}
	case json.Number:
		digits := value.String()
		if signed, err := value.Int64(); err == nil {
			return signed
		}
		if unsigned, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return unsigned
		}
		if float, err := value.Float64(); err == nil && strings.ContainsAny(digits, ".eE") {
			return float
		}
		return digits
	}
	return value
}

// display returns a value as a prompt shows it, and whether it can hold free text. It stops soon after limit bytes.
func display(value ref.Val, limit int) (text string, free bool, err error) {
	switch value := value.(type) {
	case *types.Optional:
		if !value.HasValue() {
			return "", false, nil
		}
		return display(value.GetValue(), limit)
	case types.String:
		return strings.ToValidUTF8(string(value), "\uFFFD"), true, nil
	case types.Timestamp:
		return value.Format(time.RFC3339Nano), false, nil
	case types.Duration:
		return value.String(), false, nil
	case types.Bool, types.Int, types.Uint, types.Double, types.Null:
	default:
		free = true
	}
	writer := jsonWriter{limit: limit}
	writer.write(value)
	return writer.text.String(), free, writer.err
}

// jsonWriter writes a value as JSON with sorted keys. A list can hold one large value many times, so it has a limit.
type jsonWriter struct {
	text  bytes.Buffer
	limit int
	err   error
}

func (w *jsonWriter) write(value ref.Val) {
	switch value := value.(type) {
	case traits.Mapper:
		w.writeEach('{', sorted(value), '}', func(key ref.Val) {
			w.write(key.ConvertToType(types.StringType))
			w.text.WriteByte(':')
			w.write(value.Get(key))
		})
	case traits.Lister:
		w.writeEach('[', value, ']', w.write)
	case types.Null:
		w.text.WriteString("null")
	default:
		encoder := json.NewEncoder(&w.text)
		encoder.SetEscapeHTML(false)
		if w.err = encoder.Encode(value.Value()); w.err == nil {
			w.text.Truncate(w.text.Len() - len("\n"))
		}
	}
}

func (w *jsonWriter) writeEach(opening byte, list traits.Lister, closing byte, write func(ref.Val)) {
	w.text.WriteByte(opening)
	for next, first := list.Iterator(), true; next.HasNext() == types.True && w.err == nil && w.text.Len() <= w.limit; first = false {
		if !first {
			w.text.WriteByte(',')
		}
		write(next.Next())
	}
	w.text.WriteByte(closing)
}
