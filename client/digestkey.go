package client

import (
	"context"
	"encoding/json"
	"net/http"

	"parley.dev/parley/api/live"
)

// DigestKey returns the caller's secret key, for an HMAC of private text that must go into a name or a label. It depends
// only on the user and the namespace. It takes the right to post turns to this session, which need not exist.
func (s *Session) DigestKey(ctx context.Context) ([]byte, error) {
	response, err := s.call(ctx, http.MethodPost, "turns/digest-key", nil, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer live.DigestKey
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, interruptedResponse(ctx, "reading the digest key", err)
	}
	return answer.Key, nil
}
