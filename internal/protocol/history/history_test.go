package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// memory is a Source that counts what it is asked for.
type memory struct {
	data                   []byte
	reads, held, mostBytes int64
}

func (m *memory) ReadRange(_ context.Context, offset, length int64) ([]byte, error) {
	m.reads++
	return m.data[offset : offset+length], nil
}

func (m *memory) Reserve(_ context.Context, size int64) (func(), error) {
	m.held += size
	m.mostBytes = max(m.mostBytes, m.held)
	return func() { m.held -= size }, nil
}

// written has one event and one message for each size. tamper may change the index before it is written.
func written(t *testing.T, sizes []int, tamper func(*index)) []byte {
	var out bytes.Buffer
	w, err := NewWriter(&out, Journal{ID: "j", Seq: int64(len(sizes))})
	require.NoError(t, err)
	body := func(i int) []byte {
		return fmt.Appendf(nil, `{"seq":%d,"text":"%s"}`, i+1, strings.Repeat("x", sizes[i]))
	}
	for i := range sizes {
		require.NoError(t, w.Event(Event{Seq: int64(i + 1), Turn: "a", Type: "reply", JSON: body(i)}))
	}
	for i, size := range sizes {
		require.NoError(t, w.Message("", int64(i+1), int64(size), body(i)))
	}
	require.NoError(t, w.Span(Span{Filter: Filter{Turn: "a"}, First: 1, Last: int64(len(sizes))}))
	require.NoError(t, w.Turn("a", []byte("{}\n")))
	require.NoError(t, w.Document(Summary, []byte("{}\n")))
	require.NoError(t, w.flush())
	if tamper != nil {
		tamper(&w.index)
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func readAll(ctx context.Context, data []byte) error {
	r, err := Open(ctx, &memory{data: data}, int64(len(data)))
	if err != nil {
		return err
	}
	drop := func([]byte) error { return nil }
	span, err := r.Span(ctx, "a")
	for _, err := range []error{
		err, r.Log(ctx, span, 0, func([]Event, int64) error { return nil }),
		r.Transcript(ctx, "", 0, 100, drop), r.Turn(ctx, "a", drop), r.Document(ctx, Summary, drop),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestEveryAlteredByteAndEveryCutIsAnError(t *testing.T) {
	t.Parallel()
	whole := written(t, []int{1, 20, 300}, nil)
	require.NoError(t, readAll(t.Context(), whole))
	for at := range whole {
		altered := slices.Clone(whole)
		altered[at] ^= 1 << (at % 8)
		require.ErrorIs(t, readAll(t.Context(), altered), ErrDamaged, "byte %d altered", at)
		require.ErrorIs(t, readAll(t.Context(), whole[:at]), ErrDamaged, "cut at %d", at)
		require.ErrorIs(t, readAll(t.Context(), whole[at+1:]), ErrDamaged, "start cut at %d", at)
	}
}

func TestAnIndexThatIsWrongUnderARightChecksumIsAnError(t *testing.T) {
	t.Parallel()
	for name, tamper := range map[string]func(*block){
		"huge":          func(b *block) { b.Size = math.MaxInt64 },
		"smaller":       func(b *block) { b.Size-- },
		"larger":        func(b *block) { b.Size++ },
		"outside":       func(b *block) { b.Offset = math.MaxInt64 },
		"negative":      func(b *block) { b.Length = -1 },
		"more records":  func(b *block) { b.Records++ },
		"fewer records": func(b *block) { b.Records-- },
		"more text":     func(b *block) { b.TextBytes++ },
		"other keys":    func(b *block) { b.Last.Seq-- },
	} {
		data := written(t, []int{1, 20, 300}, func(x *index) { tamper(&x.Sections[messages][0]) })
		assert.ErrorIs(t, readAll(t.Context(), data), ErrDamaged, name)
	}
}

func TestALaterFormatIsTooNew(t *testing.T) {
	data := written(t, []int{1}, nil)
	footer := data[len(data)-footerBytes:]
	binary.BigEndian.PutUint32(footer[12:], format+1)
	binary.BigEndian.PutUint32(footer[footerFieldBytes:], checksum(footer[:footerFieldBytes]))
	assert.ErrorIs(t, readAll(t.Context(), data), ErrTooNew)
}

func TestAPageTakesOneReadAndTheLogBoundedMemory(t *testing.T) {
	t.Parallel()
	random, sizes := rand.New(rand.NewPCG(1, 0)), make([]int, 10_000)
	for i := range sizes {
		sizes[i] = random.IntN(500)
		if i > 9_900 {
			sizes[i] = random.IntN(blockBytes * 5 / 4)
		}
	}
	source := &memory{data: written(t, sizes, nil)}
	r, err := Open(t.Context(), source, int64(len(source.data)))
	require.NoError(t, err)

	var logged int
	require.NoError(t, r.Log(t.Context(), Span{}, 0, func(batch []Event, _ int64) error {
		logged += len(batch)
		return nil
	}))
	assert.Len(t, sizes, logged)
	assert.Less(t, source.mostBytes, int64(4*logRunBytes))

	for after := 0; after < len(sizes); {
		var page struct {
			Messages []struct{ Seq int }
			Next     int
		}
		limit, end, text := 1+random.IntN(1000), after, 0
		for ; end < len(sizes) && end-after < limit && text <= pageTextBytes; end++ {
			text += sizes[end]
		}
		source.reads = 0
		require.NoError(t, r.Transcript(t.Context(), "", int64(after), int64(limit), func(answer []byte) error {
			return json.Unmarshal(answer, &page)
		}))
		require.Len(t, page.Messages, end-after)
		assert.Equal(t, after+1, page.Messages[0].Seq)
		assert.Equal(t, end%len(sizes), page.Next)
		assert.EqualValues(t, 1, source.reads)
		after = end
	}
	assert.Zero(t, source.held)
}

func TestAWriterRefusesRecordsOutOfOrder(t *testing.T) {
	w, err := NewWriter(&bytes.Buffer{}, Journal{})
	require.NoError(t, err)
	require.NoError(t, w.Turn("b", nil))
	require.ErrorContains(t, w.Turn("a", nil), "out of order")
	require.NoError(t, w.Delegate("d-a"))
	require.ErrorContains(t, w.Turn("c", nil), "out of order")
}
