package liveapi

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/user"

	api "parley.dev/parley/api/live"
)

// digestKeyPath is below turns, so the right to post turns covers it. The session need not exist, because its name may be
// made with the key.
const digestKeyPath = "turns/digest-key"

// serveDigestKey derives the key from the caller's user name, so it outlasts their tokens and every replica gives the same one.
func (s *Server) serveDigestKey(w http.ResponseWriter, r *http.Request, caller user.Info) error {
	if err := s.guard.authorize(r, caller, "create", "agentsessions", "turns"); err != nil {
		return err
	}
	// The connection was served with this authority's certificate, so there is one.
	current, _ := s.Authority.Get()
	// A namespace has no slash, so no two callers have the same info.
	key, err := hkdf.Key(sha256.New, current.DigestSecret, nil, r.PathValue("namespace")+"/"+caller.GetName(), api.DigestKeyBytes)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(api.DigestKey{Key: key}) // the caller has gone
	return nil
}
