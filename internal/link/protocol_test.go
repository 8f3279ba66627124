package link

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/frame"
)

// fill gives every field a value, so that one which is added later is checked too.
func fill(t *testing.T, v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)))
	case v.Type() == reflect.TypeFor[decimal.Decimal]():
		v.Set(reflect.ValueOf(decimal.RequireFromString("1.25")))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte("{}"))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i))
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	case v.CanFloat():
		v.SetFloat(0.5)
	default:
		require.FailNow(t, "no value for a "+v.Type().String())
	}
}

func crossesWhole[Message any](t *testing.T) {
	var sent Message
	fill(t, reflect.ValueOf(&sent).Elem())
	var wire bytes.Buffer
	require.NoError(t, frame.Write(&wire, sent))
	received, err := frame.Read[Message](frame.NewReader(&wire, 0))
	require.NoError(t, err)
	assert.Equal(t, sent, received)
}

// JSON silently drops a field of an embedded struct whose name an outer field has too.
func TestEveryFieldCrossesTheLink(t *testing.T) {
	t.Run("Hello", crossesWhole[Hello])
	t.Run("Desired", crossesWhole[Desired])
	t.Run("Observed", crossesWhole[Observed])
}
