package gitea

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"
)

// User is an account. Its methods fail the test that made it.
type User struct {
	Login string
	// Token has every scope.
	Token string
	// API makes the calls that have no helper here.
	API *sdk.Client

	t      testing.TB
	server *Server
}

// User signs up an account whose login is the name and a number, so that tests can share a server.
func (s *Server) User(t testing.TB, name string) *User {
	t.Helper()
	return s.UserNamed(t, fmt.Sprintf("%s%d", name, s.names.Add(1)))
}

// UserNamed signs up an account with exactly that login.
func (s *Server) UserNamed(t testing.TB, login string) *User {
	t.Helper()
	require.NoError(t, s.signUp(t.Context(), login))
	api, err := sdk.NewClient(s.URL, sdk.SetBasicAuth(login, password), sdk.SetGiteaVersion(""))
	require.NoError(t, err)
	user := &User{Login: login, API: api, t: t, server: s}
	user.Token = user.NewToken("all")
	return user
}

// signUp uses the page's form, which is quicker than starting Gitea's command line.
func (s *Server) signUp(ctx context.Context, login string) error {
	form := url.Values{"user_name": {login}, "email": {login + "@example.com"}, "password": {password}, "retype": {password}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/user/sign_up", strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSeeOther {
		return fmt.Errorf("signing up %s: %s", login, response.Status)
	}
	return nil
}

// NewToken returns another token, with scopes such as write:issue.
func (u *User) NewToken(scopes ...sdk.AccessTokenScope) string {
	u.t.Helper()
	name := fmt.Sprintf("token%d", u.server.names.Add(1))
	token, _, err := u.API.CreateAccessToken(sdk.CreateAccessTokenOption{Name: name, Scopes: scopes})
	require.NoError(u.t, err)
	return token.Token
}
