// Package git gives a session its repository without giving the sandbox its credentials: a proxy for
// git's smart HTTP in the runner, which guards pushes, and a checkout that the sandbox's own git
// makes and moves through it.
package git

import (
	"cmp"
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
	_, err := credentialsOf(c, keys)
	return err
}

func credentialsOf(c *link.Git, keys fs.FS) (*secrets.Credentials, error) {
	credentials, err := secrets.Read(keys, nil, c.CA, c.HTTPProxy)
	if err != nil || c.Token == nil {
		return credentials, err
	}
	token, err := credentials.Secret(keys, c.Token)
	if err != nil {
		return nil, err
	}
	login := base64.StdEncoding.EncodeToString([]byte(cmp.Or(c.Username, DefaultUsername) + ":" + token))
	credentials.Header.Set("Authorization", "Basic "+login)
	credentials.Secrets = append(credentials.Secrets, login)
	return credentials, nil
}
