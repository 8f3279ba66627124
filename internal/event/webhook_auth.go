package event

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	minSecretBytes = 16

	headerWebhookID      = standardwebhooks.HeaderWebhookID
	headerIdempotencyKey = "idempotency-key"
)

// credentialHeader matches the names under which senders and proxies pass credentials.
var credentialHeader = regexp.MustCompile(`auth|cookie|token|secret|signature|password|credential|jwt|assertion|oidc|api-?key|-key$`)

// Verifier returns nil only for a request from the holder of the secret.
type Verifier func(header http.Header, body []byte) error

// Verifier takes the value of the webhook's Secret. Its error says why that cannot be used, and does not quote it.
func (w *Webhook) Verifier(secret []byte) (Verifier, error) {
	if !w.signed {
		return tokenVerifier(secret)
	}
	key, err := SigningKey(secret)
	if err != nil {
		return nil, err
	}
	return func(header http.Header, body []byte) error { return key.Verify(body, header) }, nil
}

// SigningKey reads a key of Standard Webhooks, which is base64 with or without the prefix whsec_.
func SigningKey(secret []byte) (*standardwebhooks.Webhook, error) {
	const fix = "make one with: echo whsec_$(openssl rand -base64 32)"
	encoded := strings.TrimPrefix(string(bytes.TrimSpace(secret)), "whsec_")
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, errors.New("the signing key is not base64, with or without the prefix whsec_; " + fix)
	}
	if len(key) < minSecretBytes {
		return nil, fmt.Errorf("the signing key must have at least %d bytes once it is decoded; %s", minSecretBytes, fix)
	}
	return standardwebhooks.NewWebhookRaw(key)
}

func tokenVerifier(secret []byte) (Verifier, error) {
	const fix = "make one with: openssl rand -hex 32"
	token := bytes.TrimSpace(secret)
	if len(token) < minSecretBytes {
		return nil, fmt.Errorf("the token must have at least %d characters; %s", minSecretBytes, fix)
	}
	if bytes.ContainsFunc(token, func(character rune) bool { return character <= ' ' || character > '~' }) {
		return nil, errors.New("the token must be printable ASCII with no spaces; " + fix)
	}
	// Comparing digests hides the token's length too.
	want := sha256.Sum256(token)
	return func(header http.Header, _ []byte) error {
		got := sha256.Sum256([]byte(bearerToken(header)))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			return errors.New("the bearer token is missing or wrong")
		}
		return nil
	}, nil
}

func bearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// visibleHeaders returns the headers that may decide a run, under lower-case names. Whoever captures a signed request
// can send it again with other headers, so of such a request only the signed id counts.
func (w *Webhook) visibleHeaders(header http.Header) map[string]string {
	visible := map[string]string{}
	if w.signed {
		if id := header.Get(headerWebhookID); id != "" {
			visible[headerWebhookID] = id
		}
		return visible
	}
	token := bearerToken(header)
	for name, values := range header {
		name, value := strings.ToLower(name), strings.Join(values, ", ")
		secret := credentialHeader.MatchString(name) && name != headerIdempotencyKey
		if !secret && (token == "" || !strings.Contains(value, token)) {
			visible[name] = value
		}
	}
	return visible
}
