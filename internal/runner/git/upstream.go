package git

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"unicode"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/egress"
	"parley.dev/parley/internal/runner/secrets"
)

const (
	maxRedirects = 5
	// maxErrorBytes is well above maxQuoteBytes, so that no secret is cut before it is redacted.
	maxErrorBytes = 32 << 10
	maxQuoteBytes = 400
)

// deniedError means that the server would not show the repository, or would not take a push.
type deniedError string

func (e deniedError) Error() string { return string(e) }

// upstream is the proxy's side of the conversation with the git server. Its errors hold no secret.
type upstream struct {
	config    link.Git
	keys      fs.FS
	remote    *url.URL
	transport egress.Transport
	// forge is nil unless the repository has one. minted is its App's latest token.
	forge  *forge.Repository
	minted atomic.Pointer[string]
	// current is where the latest discovery found the repository. A POST cannot be sent twice, so it goes there.
	current atomic.Pointer[url.URL]
	// listCommand begins a request for refs. It is nil until a discovery has shown that the server takes one.
	listCommand atomic.Pointer[string]
}

// do returns the server's answer if it is one of the smart protocol, and the secrets to keep out of it.
func (u *upstream) do(r *http.Request, e exchange) (*http.Response, []string, error) {
	credentials, token, err := u.credentials(r.Context())
	if err != nil {
		return nil, nil, err
	}
	base := cmp.Or(u.current.Load(), u.remote)
	if e.discovery {
		base = u.remote
	}
	for range maxRedirects + 1 {
		request, err := outgoing(r, e, base, credentials.Header)
		if err != nil {
			return nil, nil, fmt.Errorf("making a request to %s: %s", u.remote.Host, sanitize(err.Error(), credentials.Secrets))
		}
		response, err := u.transport.Send(credentials.Route, request)
		if err != nil {
			return nil, nil, u.unreachable(err, credentials.Secrets)
		}
		if response.StatusCode == http.StatusOK && mediaType(response) == e.replyType() {
			if e.discovery {
				u.current.Store(base)
			}
			return response, credentials.Secrets, nil
		}
		if response.StatusCode == http.StatusUnauthorized && u.forge != nil {
			u.forge.Discard(token)
		}
		if target, missing := response.Location(); missing == nil && response.StatusCode/100 == 3 {
			base, err = u.follow(target, e, credentials.Secrets)
		} else {
			err = u.explain(response, e, credentials)
		}
		_ = response.Body.Close()
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("%s redirects more than %d times; check workspace.git.url", u.remote, maxRedirects)
}

// outgoing builds the request anew. The sandbox chooses only its body and the headers that describe that.
func outgoing(r *http.Request, e exchange, base *url.URL, credentials http.Header) (*http.Request, error) {
	method, target, body := http.MethodPost, base.String()+"/"+e.service, r.Body
	if e.discovery {
		method, target, body = http.MethodGet, base.String()+refsPath+"?service="+e.service, http.NoBody
	}
	request, err := http.NewRequestWithContext(r.Context(), method, target, body)
	if err != nil {
		return nil, err
	}
	request.Header = credentials.Clone()
	passed := []string{"Git-Protocol", "User-Agent"}
	if !e.discovery {
		passed = append(passed, "Content-Encoding")
		request.ContentLength = r.ContentLength
		request.Header.Set("Content-Type", "application/x-"+e.service+"-request")
		request.Header.Set("Accept", e.replyType())
	}
	for _, name := range passed {
		if value := r.Header.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	return request, nil
}

// follow returns the repository's new place on the same server, as after a rename or for a missing .git.
func (u *upstream) follow(target *url.URL, e exchange, hidden []string) (*url.URL, error) {
	path, isRefs := strings.CutSuffix(target.Path, refsPath)
	if e.discovery && isRefs && origin(target) == origin(u.remote) {
		return &url.URL{Scheme: u.remote.Scheme, Host: u.remote.Host, Path: path}, nil
	}
	shown := url.URL{Scheme: target.Scheme, Host: target.Host, Path: path}
	return nil, fmt.Errorf("%s redirects to %s, where the credentials are not sent; if the repository has moved, change workspace.git.url, "+
		"and if that is a login page, check workspace.git.tokenSecretRef", u.remote, sanitize(shown.String(), hidden))
}

func origin(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

func (u *upstream) unreachable(err error, hidden []string) error {
	cause := sanitize(err.Error(), hidden)
	if errors.As(err, new(*egress.ProxyError)) {
		return fmt.Errorf("cannot reach %s through workspace.git.httpProxy: %s", u.remote.Host, cause)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf("the certificate of %s is not trusted (%s); check workspace.git.url, or give the CA that signed it "+
			"in workspace.git.caSecretRef or caConfigMapRef", u.remote.Host, cause)
	}
	return fmt.Errorf("cannot reach %s (%s); check workspace.git.url, and that the pod may connect to it", u.remote.Host, cause)
}

func (u *upstream) explain(response *http.Response, e exchange, credentials *secrets.Credentials) error {
	status := fmt.Sprintf("HTTP %d%s", response.StatusCode, credentials.Route.Caveat(response))
	if mediaType(response) == "text/plain" && response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		if said := sanitize(string(body), credentials.Secrets); said != "" {
			status += ": " + said
		}
	}
	access := "read"
	if e.service == pushService {
		access = "write to"
	}
	var format string
	switch code := response.StatusCode; {
	case code == http.StatusOK:
		return fmt.Errorf("%s does not answer in git's smart HTTP protocol; set workspace.git.url to the repository's clone URL", u.remote)
	case u.config.AppKey() != nil && (code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusNotFound):
		format = "%s denied access (%s); the App in workspace.git.app must be allowed to " + access + " the repository's contents"
	case code == http.StatusNotFound && u.config.Token == nil:
		format = "there is no repository at %s (%s); check workspace.git.url, and if it is private, set workspace.git.tokenSecretRef"
	case code == http.StatusNotFound:
		format = "there is no repository at %s (%s); check workspace.git.url, and that the token may see it"
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return fmt.Errorf("the server of %s failed (%s); check workspace.git.url, or wait for the server to recover", u.remote, status)
	case u.config.Token == nil:
		format = "%s needs credentials (%s); set workspace.git.tokenSecretRef"
	case code == http.StatusUnauthorized:
		format = "%s refused the credentials (%s); check the token in workspace.git.tokenSecretRef, and workspace.git.username"
	default:
		format = "%s denied access (%s); the token in workspace.git.tokenSecretRef must be allowed to " + access + " the repository"
	}
	return deniedError(fmt.Sprintf(format, u.remote, status))
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}

// sanitize makes untrusted text safe for a message: one short line, with secrets redacted.
func sanitize(text string, hidden []string) string {
	return clip.Ellipsis(secrets.Redact(oneLine(text), hidden), maxQuoteBytes)
}

func oneLine(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}
