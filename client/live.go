package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
)

// call makes a request of the live API. A session that has no pod is given one first, unless the bucket has the answer.
func (s *Session) call(ctx context.Context, method, route string, query url.Values, body io.Reader) (*http.Response, error) {
	if slices.Contains(strings.Split(s.name+"/"+route, "/"), "..") || s.name == "" || strings.Contains(s.name, "/") {
		return nil, failure(ErrInvalid, "%q is not a path inside session %q", route, s.name)
	}
	below := path.Join(sessions, s.name, route)
	response, err := s.client.callLive(ctx, method, below, query, body)
	// A wait reads the stall, so that read must not wait in turn.
	if method != http.MethodGet || route == stallRoute || !errors.Is(err, ErrUnavailable) || errors.Is(err, ErrNoLiveAPI) {
		return response, err
	}
	if err := s.awaitRestore(ctx, err); err != nil {
		return nil, err
	}
	return s.client.callLive(ctx, method, below, query, nil)
}

// callLive makes a request for a path of the live API, below the client's namespace.
func (c *Client) callLive(ctx context.Context, method, below string, query url.Values, body io.Reader) (*http.Response, error) {
	return c.callGroup(ctx, method, path.Join("namespaces", c.namespace, below), query, body)
}

// callGroup makes a request for a path below the live API's group and version.
func (c *Client) callGroup(ctx context.Context, method, below string, query url.Values, body io.Reader) (*http.Response, error) {
	address := *c.server
	address.Path = path.Join("/", address.Path, "apis", live.Group, live.Version, below)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // what there is of it will do
	return nil, refusal(response.StatusCode, answer)
}

// refusal decodes an error response as a Status. Any other body comes from the API server, not from the live API.
func refusal(code int, answer []byte) error {
	var status metav1.Status
	if err := json.Unmarshal(answer, &status); err == nil && status.Kind == "Status" {
		return classify(&apierrors.StatusError{ErrStatus: status})
	}
	// The API server answers 503 for an APIService whose server is away, and 404 only if there is no such APIService.
	if code == http.StatusNotFound {
		return failure(ErrUnavailable, "%w: the APIService %s.%s is not installed", ErrNoLiveAPI, live.Version, live.Group)
	}
	return failure(ErrUnavailable, "the live API did not answer (%.200s): see kubectl get apiservice %s.%s",
		strings.TrimSpace(string(answer)), live.Version, live.Group)
}

func read[T any](ctx context.Context, s *Session, route string, query url.Values) (*T, error) {
	response, err := s.call(ctx, http.MethodGet, route, query, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != "application/json" {
		return nil, failure(ErrInvalid, "%s is a file, not a folder", strings.TrimPrefix(route, "files/"))
	}
	value := new(T)
	if err := json.NewDecoder(response.Body).Decode(value); err != nil {
		return nil, interruptedResponse(ctx, "reading "+route, err)
	}
	return value, nil
}

// Summary counts what the session's journal holds.
func (s *Session) Summary(ctx context.Context) (*live.Summary, error) {
	return read[live.Summary](ctx, s, "summary", nil)
}

// Transcript returns one page: up to limit messages after an event. A limit of 0 takes the default.
func (s *Session) Transcript(ctx context.Context, after int64, limit int) (*live.Transcript, error) {
	return s.page(ctx, url.Values{}, after, limit)
}

// DelegateTranscript is Transcript for the child with this id. An id that the session lacks is ErrNotFound.
func (s *Session) DelegateTranscript(ctx context.Context, id string, after int64, limit int) (*live.Transcript, error) {
	if id == "" {
		return nil, failure(ErrInvalid, "the child's id is empty")
	}
	return s.page(ctx, url.Values{"delegate": {id}}, after, limit)
}

func (s *Session) page(ctx context.Context, query url.Values, after int64, limit int) (*live.Transcript, error) {
	query.Set("after", strconv.FormatInt(after, 10))
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return read[live.Transcript](ctx, s, "transcript", query)
}

// History yields every message of the conversation, oldest first. It has none of a child's.
func (s *Session) History(ctx context.Context) iter.Seq2[*live.Message, error] {
	return messages(func(after int64) (*live.Transcript, error) { return s.Transcript(ctx, after, 0) })
}

// DelegateHistory is History for the child with this id.
func (s *Session) DelegateHistory(ctx context.Context, id string) iter.Seq2[*live.Message, error] {
	return messages(func(after int64) (*live.Transcript, error) { return s.DelegateTranscript(ctx, id, after, 0) })
}

func messages(pageAfter func(int64) (*live.Transcript, error)) iter.Seq2[*live.Message, error] {
	return func(yield func(*live.Message, error) bool) {
		for after, more := int64(0), true; more; more = after != 0 {
			page, err := pageAfter(after)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Messages {
				if !yield(&page.Messages[i], nil) {
					return
				}
			}
			after = page.Next
		}
	}
}

// ListFiles lists a folder. A path is relative to /workspace, or begins with it. Names and targets
// have their exact bytes, which need not be UTF-8.
func (s *Session) ListFiles(ctx context.Context, folder string) (*live.Directory, error) {
	listing, err := read[live.Directory](ctx, s, "files/"+inWorkspace(folder), nil)
	if err != nil {
		return nil, err
	}
	for i := range listing.Entries {
		entry := &listing.Entries[i]
		entry.Name, entry.Target = exactName(entry.Name, entry.EscapedName), exactName(entry.Target, entry.EscapedTarget)
	}
	return listing, nil
}

func exactName(name, escaped string) string {
	if exact, err := url.PathUnescape(escaped); err == nil && exact != "" {
		return exact
	}
	return name
}

// OpenFile returns a file's content. It needs the right to get both agentsessions/files and
// agentsessions/proxy, the only route that may take more than a minute.
func (s *Session) OpenFile(ctx context.Context, file string) (io.ReadCloser, error) {
	response, err := s.call(ctx, http.MethodGet, "proxy/files/"+inWorkspace(file), nil, nil)
	if err != nil {
		return nil, err
	}
	if response.Header.Get("Content-Type") == "application/json" {
		_ = response.Body.Close()
		return nil, failure(ErrInvalid, "%s is a folder, not a file", file)
	}
	return response.Body, nil
}

func inWorkspace(name string) string {
	return strings.TrimPrefix(name+"/", "/workspace/")
}
