package preflight

import (
	"errors"
	"net/url"
	"strings"

	"parley.dev/parley/internal/forge/repourl"
	"parley.dev/parley/internal/protocol/link"
)

// GitRemote returns a repository's URL without a trailing slash. Its errors leave the URL out, as it may hold a password.
func GitRemote(c *link.Git) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(c.URL), "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("workspace.git.url must be an http or https URL, such as https://git.example.com/team/app.git")
	case u.User != nil:
		return nil, errors.New("workspace.git.url must hold no user or password; use workspace.git.username and workspace.git.tokenSecretRef")
	case strings.ContainsAny(c.URL, "?#"):
		return nil, errors.New("workspace.git.url must have no query or fragment; the session's workspace.revision picks the branch")
	}
	if _, err := repourl.Parse(u.String()); err != nil && c.Forge != nil {
		return nil, errors.New("workspace.git.url must end in /OWNER/NAME, because workspace.git.forge is set")
	}
	return u, nil
}
