package rest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// These annotations are digests, by which a repeated request knows the session that it made.
const (
	keyAnnotation     = "parley.dev/idempotency-key"
	requestAnnotation = "parley.dev/request"
)

const maxSessionName = 63

// checkSessionName gives the rule in one sentence, where the API server would quote its regular expression.
func checkSessionName(name string) error {
	if name == "" || len(name) <= maxSessionName && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return nil
	}
	return exchange.Invalid("id", "id is the session's metadata.name, and must have up to %d lower-case letters, digits, '-' and '.', "+
		"with a letter or a digit at each end and on both sides of a dot, not %.80q", maxSessionName, name)
}

// createOnce creates a session, or returns the one that the caller has already made with this key.
func createOnce(ctx context.Context, c *client.Client, wanted *v1alpha1.AgentSession, key string) (*client.Session, error) {
	if key == "" {
		return c.Create(ctx, wanted)
	}
	if err := markWithKey(ctx, c, wanted, key); err != nil {
		return nil, err
	}
	s, refusal := c.Create(ctx, wanted)
	if refusal == nil {
		return s, nil
	}
	// A repeat may be refused for more than its name: the first request may have used up a quota.
	s = c.Session(wanted.Name)
	found, err := s.Get(ctx)
	switch {
	case err != nil && errors.Is(refusal, client.ErrConflict):
		return nil, err
	case err != nil || found.Annotations[keyAnnotation] != wanted.Annotations[keyAnnotation]:
		return nil, refusal
	case found.Annotations[requestAnnotation] != wanted.Annotations[requestAnnotation] || found.Spec.Owner != wanted.Spec.Owner:
		return nil, &exchange.Error{Status: http.StatusConflict, Code: "idempotency_key_reused", Param: keyHeader, Message: fmt.Sprintf(
			"an earlier request with this key made session %q, which has other settings", found.Name)}
	}
	return s, nil
}

// markWithKey adds the annotations. A session with no name gets one from the key, so that the API server refuses a second.
func markWithKey(ctx context.Context, c *client.Client, wanted *v1alpha1.AgentSession, key string) error {
	user, err := c.WhoAmI(ctx)
	if err != nil {
		return err
	}
	request, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(user + "\n" + key))
	wanted.Annotations = map[string]string{
		keyAnnotation: fmt.Sprintf("%.16x", digest), requestAnnotation: fmt.Sprintf("%.16x", sha256.Sum256(request)),
	}
	if wanted.Name == "" {
		suffix := fmt.Sprintf("-%.5x", digest)
		prefix := fmt.Sprintf("%.*s", maxSessionName-len(suffix), strings.ToLower(wanted.Spec.AgentRef.Name))
		wanted.Name = strings.TrimRight(prefix, ".-") + suffix
	}
	return nil
}
