package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"

	"parley.dev/parley/internal/forge/repourl"
)

// GitUser is the user name that goes with Repository.Token in git's requests. An App's token needs it, and others ignore it.
const GitUser = "x-access-token"

// renewBefore leaves a token enough life for a long clone or push.
const renewBefore = 10 * time.Minute

// App is a GitHub App that is installed on the repository.
type App struct {
	ID int64
	// PrivateKey returns the App's current key, as PEM.
	PrivateKey func() ([]byte, error)
	// Minted, if set, is told each new token before it is used, so that it can be redacted.
	Minted func(token string)
}

type tokenSource interface {
	token(ctx context.Context) (string, error)
	// discard forgets a token that was refused, and reports whether the next one will differ.
	discard(token string) bool
}

type tokenFunc func() (string, error)

func (f tokenFunc) token(context.Context) (string, error) {
	token, err := f()
	token = strings.TrimSpace(token)
	switch {
	case err != nil:
		return "", err
	case token == "":
		return "", errors.New("the token is empty")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("the token has a space, a line break or a character outside ASCII")
	}
	return token, nil
}

func (tokenFunc) discard(string) bool { return false }

// appTokens mints an installation's tokens, each for the one repository.
type appTokens struct {
	App
	address repourl.Address
	// client acts as the App itself, not as its installation.
	client *github.Client
	// minting admits one caller at a time, and lets the others give up.
	minting chan struct{}
	current atomic.Pointer[github.InstallationToken]
}

func newAppTokens(app App, base *http.Client, root *url.URL, address repourl.Address) (*appTokens, error) {
	client, err := newGitHubClient(authorized(base, root, tokenFunc(app.sign)), root)
	return &appTokens{App: app, address: address, client: client, minting: make(chan struct{}, 1)}, err
}

// sign returns a JWT of the App. GitHub takes one of up to ten minutes, and the margins allow for a clock that is off.
func (a App) sign() (string, error) {
	pem, err := a.PrivateKey()
	if err != nil {
		return "", err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(pem)
	if err != nil {
		return "", errors.New("the App's private key is not an RSA key in PEM")
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(a.ID, 10),
		IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
	}).SignedString(key)
}

func (a *appTokens) token(ctx context.Context) (string, error) {
	select {
	case a.minting <- struct{}{}:
		defer func() { <-a.minting }()
	case <-ctx.Done():
		return "", &Error{Cause: ctx.Err().Error(), Retryable: true, wrapped: ctx.Err()}
	}
	if current := a.current.Load(); time.Until(current.GetExpiresAt().Time) > renewBefore {
		return current.GetToken(), nil
	}
	// The installation is looked up each time, because installing the App again changes its id.
	installation, _, err := a.client.Apps.GetRepositoryInstallation(ctx, a.address.Owner, a.address.Name)
	if IsNotFound(err) {
		return "", fmt.Errorf("the App %d is not installed on %s", a.ID, a.address.FullName())
	}
	if err != nil {
		return "", failed("finding the App's installation", err)
	}
	scope := &github.InstallationTokenOptions{Repositories: []string{a.address.Name}}
	minted, _, err := a.client.Apps.CreateInstallationToken(ctx, installation.GetID(), scope)
	if err != nil {
		return "", failed("minting the App's token", err)
	}
	if minted.GetToken() == "" {
		return "", errors.New("the forge minted an empty token")
	}
	if a.Minted != nil {
		a.Minted(minted.GetToken())
	}
	a.current.Store(minted)
	return minted.GetToken(), nil
}

func (a *appTokens) discard(token string) bool {
	if current := a.current.Load(); current.GetToken() == token {
		a.current.CompareAndSwap(current, nil)
	}
	return true
}

func (a *appTokens) login(ctx context.Context) (string, error) {
	app, _, err := a.client.Apps.Get(ctx, "")
	return app.GetSlug() + "[bot]", err
}
