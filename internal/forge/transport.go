package forge

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 32 << 20
	maxRedirects   = 5
	pageSize       = 100
	maxPages       = 200
)

// authorized returns a copy of the client that sends the token to the API's server only, and turns a refusal into an *Error.
// Both SDKs then fail alike.
func authorized(base *http.Client, root *url.URL, tokens tokenSource) *http.Client {
	client := *cmp.Or(base, http.DefaultClient)
	client.Timeout = cmp.Or(client.Timeout, requestTimeout)
	client.Transport = &transport{next: cmp.Or(client.Transport, http.DefaultTransport), root: root, tokens: tokens}
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// A write that became a GET would seem to have succeeded.
		if len(via) > maxRedirects || next.Method != via[0].Method {
			return &Error{Cause: "the forge redirects the request. Check whether the repository has moved"}
		}
		return nil
	}
	return &client
}

type transport struct {
	next   http.RoundTripper
	root   *url.URL
	tokens tokenSource
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != t.root.Scheme || !strings.EqualFold(request.URL.Host, t.root.Host) {
		return nil, &Error{Cause: fmt.Sprintf("the forge redirects to another server, %s://%s", request.URL.Scheme, request.URL.Host)}
	}
	token, err := t.tokens.token(request.Context())
	if err != nil {
		return nil, failed("getting a token", err)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("User-Agent", "parley")
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		failure := refusal(response, token)
		if failure.Status == http.StatusUnauthorized {
			failure.Retryable = t.tokens.discard(token)
		}
		return nil, failure
	}
	// Reading here makes a reply that breaks off a failure of the connection, which a retry can help.
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxReplyBytes:
		return nil, &Error{Cause: fmt.Sprintf("the forge's reply has more than %d MiB", maxReplyBytes>>20)}
	case response.StatusCode < 300 && len(body) > 0 && !strings.Contains(response.Header.Get("Content-Type"), "json"):
		return nil, &Error{Cause: "the reply is not JSON. Check the forge's type and URL"}
	}
	buffered := *response
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return &buffered, nil
}

// allPages converts the items of every page. fetch returns the number of the next page, or zero after the last.
func allPages[Raw, Item any](convert func(*Raw) Item, fetch func(page int) ([]*Raw, int, error)) ([]Item, error) {
	var items []Item
	page := 1
	for range maxPages {
		batch, next, err := fetch(page)
		if err != nil {
			return nil, err
		}
		for _, raw := range batch {
			if raw != nil {
				items = append(items, convert(raw))
			}
		}
		if next == 0 {
			return items, nil
		}
		page = next
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}
