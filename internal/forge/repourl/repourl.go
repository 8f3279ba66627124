// Package repourl reads the address of a repository on a forge.
package repourl

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// Address is a repository's URL, in its parts.
type Address struct {
	// Server has the scheme, the host and any path under which the forge is served. It does not end in a slash.
	Server      *url.URL
	Owner, Name string
}

var segment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]*[\w-][\w.-]*$`) })

// Parse reads a repository's clone URL, or that of its page. Its error does not quote the URL, which may hold a password.
func Parse(raw string) (Address, error) {
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return Address{}, errors.New("the repository's URL must start with https:// or http://")
	}
	parts := strings.Split(strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), ".git"), "/")
	owner := len(parts) - 2
	if owner < 1 || !segment().MatchString(parts[owner]) || !segment().MatchString(parts[owner+1]) {
		return Address{}, errors.New("the repository's URL must end in /OWNER/NAME")
	}
	server := &url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host), Path: strings.Join(parts[:owner], "/")}
	return Address{Server: server, Owner: parts[owner], Name: parts[owner+1]}, nil
}

// FullName returns OWNER/NAME.
func (a Address) FullName() string { return a.Owner + "/" + a.Name }

// Is reports whether OWNER/NAME names this repository. Both forges ignore case.
func (a Address) Is(fullName string) bool { return strings.EqualFold(a.FullName(), fullName) }

// GitHubAPI returns the root of the API, if the server is GitHub.
func (a Address) GitHubAPI() string {
	host := strings.TrimPrefix(a.Server.Hostname(), "www.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return a.Server.String() + "/api/v3"
}

// GiteaAPI returns the root of the API, if the server is Gitea.
func (a Address) GiteaAPI() string { return a.Server.String() + "/api/v1" }
