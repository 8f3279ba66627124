// Package git gives a session its repository without giving the sandbox its credentials: a proxy for
// git's smart HTTP in the runner, and a checkout that the sandbox's own git makes through it.
package git

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/url"
	"strings"

	"parley.dev/parley/internal/provider"
)

// DefaultUsername is what GitHub asks for with an app's token. Its other tokens, and GitLab's access
// tokens, work with any name.
const DefaultUsername = "x-access-token"

// Config is an Agent's repository.
type Config struct {
	// URL is http or https, with or without .git or a trailing slash.
	URL      string `json:"url"`
	Username string `json:"username,omitempty"`
	// Token is the password of HTTP basic authentication.
	Token *provider.Mounted `json:"token,omitempty"`
	CA    *provider.Mounted `json:"ca,omitempty"`
	Push  bool              `json:"push,omitempty"`
	// Depth is how many commits to fetch, or 0 for the whole history.
	Depth int `json:"depth,omitempty"`
}

// Mounts lists the keys that the repository needs. A nil Config has none.
func (c *Config) Mounts() []*provider.Mounted {
	if c == nil {
		return nil
	}
	var mounts []*provider.Mounted
	for _, mount := range []*provider.Mounted{c.Token, c.CA} {
		if mount != nil {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

// Check returns a *provider.MountError if a key cannot be used, and another error if the URL cannot.
// A nil Config passes.
func (c *Config) Check(keys fs.FS) error {
	if c == nil {
		return nil
	}
	if _, err := c.remote(); err != nil {
		return err
	}
	_, err := c.credentials(keys)
	return err
}

// remote returns the URL without a trailing slash. Its errors leave the URL out, as it may hold a password.
func (c *Config) remote() (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(c.URL), "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("workspace.git.url must be an http or https URL, such as https://git.example.com/team/app.git")
	case u.User != nil:
		return nil, errors.New("workspace.git.url must hold no user or password; use workspace.git.username and workspace.git.tokenSecretRef")
	case strings.ContainsAny(c.URL, "?#"):
		return nil, errors.New("workspace.git.url must have no query or fragment; the session's workspace.revision picks the branch")
	}
	return u, nil
}

func (c *Config) credentials(keys fs.FS) (*provider.Outbound, error) {
	outbound, err := provider.ReadOutbound(keys, nil, c.CA)
	if err != nil || c.Token == nil {
		return outbound, err
	}
	token, err := outbound.Secret(keys, c.Token)
	if err != nil {
		return nil, err
	}
	login := base64.StdEncoding.EncodeToString([]byte(cmp.Or(c.Username, DefaultUsername) + ":" + token))
	outbound.Header.Set("Authorization", "Basic "+login)
	outbound.Secrets = append(outbound.Secrets, login)
	return outbound, nil
}
