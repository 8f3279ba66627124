package openai

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/semaphore"

	"parley.dev/parley/internal/gateway/exchange"
)

const (
	// maxBodyWithFiles has room for the largest attachment in base64. What is not a file must still fit exchange.MaxBody.
	maxBodyWithFiles = 48 << 20
	// A body of over smallBody bytes takes a share of bodyBudget, which bounds the memory of all such requests together.
	smallBody  = 1 << 20
	bodyBudget = 2 * maxBodyWithFiles
	// minMovedBytes is the least data that is kept apart from the rest of a body. It bounds the number of such files.
	minMovedBytes = 1 << 10
	// budgetWait is how long a request waits for its share, and largeBodyTimeout how long it then has to send its body.
	budgetWait       = 30 * time.Second
	largeBodyTimeout = 2 * time.Minute
)

var (
	errBusy = refusal(http.StatusServiceUnavailable, "unavailable", "",
		"the gateway is holding all the large requests that it has memory for: try again")
	errTooMuchText = refusal(http.StatusRequestEntityTooLarge, "request_too_large", "",
		"apart from its images and files, the body is over the limit of %d MiB", exchange.MaxBody>>20)
)

// fileMembers are where a content part of either API has a file's data.
var fileMembers = []string{"image_url.url", "image_url", "file.file_data", "file_data"}

// bodyReader reads the bodies that may have files. A file's digest decides which session gets it, so it cannot be passed
// on as it arrives.
type bodyReader struct{ budget *semaphore.Weighted }

func newBodyReader() *bodyReader { return &bodyReader{budget: semaphore.NewWeighted(bodyBudget)} }

// read returns a body whose messages are in the member list. release frees its files, and may be called more than once.
func (b *bodyReader) read(w http.ResponseWriter, r *http.Request, list string) (body *object, release func(), err error) {
	text, share, err := b.readText(w, r)
	files := map[string]string{}
	release = sync.OnceFunc(func() {
		clear(files)
		b.budget.Release(share)
	})
	if err == nil {
		body, err = parseWithFiles(text, list, files)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return body, release, nil
}

// readText returns the share of the budget that it took, even with an error.
func (b *bodyReader) readText(w http.ResponseWriter, r *http.Request) (_ string, share int64, err error) {
	var text strings.Builder
	source := http.MaxBytesReader(w, r.Body, maxBodyWithFiles)
	if r.ContentLength <= smallBody {
		if _, err := io.Copy(&text, io.LimitReader(source, smallBody+1)); err != nil {
			return "", 0, exchange.Unreadable(err)
		}
		if text.Len() <= smallBody {
			return text.String(), 0, nil
		}
	}
	share = r.ContentLength
	if share < 0 {
		share = maxBodyWithFiles
	}
	waiting, done := context.WithTimeout(r.Context(), budgetWait)
	defer done()
	if b.budget.Acquire(waiting, share) != nil {
		w.Header().Set("Retry-After", "5")
		return "", 0, errBusy
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(largeBodyTimeout)) // without it the server's own applies
	text.Grow(int(share) - text.Len())
	if _, err := io.Copy(&text, source); err != nil {
		return "", share, exchange.Unreadable(err)
	}
	return text.String(), share, nil
}

// parseWithFiles moves each file's data into files, by its param, and decodes the rest. encoding/json would copy the
// data once for each level that it is nested in.
func parseWithFiles(text, list string, files map[string]string) (*object, error) {
	var rest []byte
	copied := 0
	// ForEach gives the key of an array's item as its index.
	gjson.Get(text, list).ForEach(func(message, item gjson.Result) bool {
		item.Get("content").ForEach(func(part, content gjson.Result) bool {
			for _, member := range fileMembers {
				data := content.Get(member)
				if len(data.Str) < minMovedBytes || data.Index < copied || data.Index+len(data.Raw) > len(text) {
					continue
				}
				files[fmt.Sprintf("%s[%d].content[%d].%s", list, message.Int(), part.Int(), member)] = data.Str
				rest = append(append(rest, text[copied:data.Index]...), `""`...)
				copied = data.Index + len(data.Raw)
			}
			return true
		})
		return true
	})
	if len(rest)+len(text)-copied > exchange.MaxBody {
		return nil, errTooMuchText
	}
	members, err := exchange.Parse[map[string]json.RawMessage](append(rest, text[copied:]...))
	if err != nil {
		return nil, err
	}
	return &object{members: withoutNulls(*members), firstErr: new(error), files: files}, nil
}
