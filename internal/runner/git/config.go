// Package git gives a session its repository without giving the sandbox its credentials: a proxy for
// git's smart HTTP in the runner, which guards pushes, and a checkout that the sandbox's own git
// makes and moves through it.
package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"io/fs"

	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/secrets"
)

// DefaultUsername is what GitHub asks for with an app's token. Its other tokens, and GitLab's access
// tokens, work with any name.
const DefaultUsername = "x-access-token"

// Check returns a *secrets.KeyError if a key cannot be used, and another error if the URL cannot.
// A nil repository passes.
func Check(c *link.Git, keys fs.FS) error {
	if c == nil {
		return nil
	}
	if _, err := preflight.GitRemote(c); err != nil {
		return err
	}
	credentials, err := secrets.Read(keys, nil, c.CA, c.HTTPProxy)
	switch {
	case err != nil:
	case c.Token != nil:
		_, err = credentials.Secret(keys, c.Token)
	case c.AppKey() != nil:
		_, err = secrets.RSAKey(keys, c.AppKey())
	}
	return err
}

// credentials returns what a request to git's server needs, and the token among it.
func (u *upstream) credentials(ctx context.Context) (credentials *secrets.Credentials, token string, err error) {
	credentials, err = secrets.Read(u.keys, nil, u.config.CA, u.config.HTTPProxy)
	switch {
	case err != nil:
	case u.config.Token != nil:
		token, err = credentials.Secret(u.keys, u.config.Token)
	case u.config.AppKey() != nil:
		token, err = u.appToken(ctx)
		credentials.Secrets = append(credentials.Secrets, token)
	}
	if err != nil || token == "" {
		return credentials, "", err
	}
	login := base64.StdEncoding.EncodeToString([]byte(cmp.Or(u.config.Username, DefaultUsername) + ":" + token))
	credentials.Header.Set("Authorization", "Basic "+login)
	credentials.Secrets = append(credentials.Secrets, login)
	return credentials, token, nil
}
