package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/runner/secrets"
)

// Forge returns the repository's API, or nil if the Agent names none. Give its errors to Describe.
func (p *Proxy) Forge() *forge.Repository { return p.upstream.forge }

// Describe words an error of the forge for a message, with no secret in it.
func (p *Proxy) Describe(err error) string { return p.upstream.describe(err) }

// openForge makes no request. The API shares git's token, CA and forward proxy.
func (u *upstream) openForge() (err error) {
	if u.config.Forge == nil {
		return nil
	}
	config := forge.Config{
		Type: u.config.Forge.Type, URL: u.remote.String(), APIURL: u.config.Forge.APIURL, HTTP: &http.Client{Transport: apiTransport{u}},
	}
	if key := u.config.AppKey(); key != nil {
		config.App = &forge.App{
			ID:         u.config.Forge.AppID,
			PrivateKey: func() ([]byte, error) { return secrets.RSAKey(u.keys, key) },
			Minted:     func(token string) { u.minted.Store(&token) },
		}
	} else if u.config.Token != nil {
		config.Token = func() (string, error) { return new(secrets.Credentials).Secret(u.keys, u.config.Token) }
	}
	if u.forge, err = forge.Open(config); err != nil {
		return fmt.Errorf("workspace.git.forge: %w", err)
	}
	return nil
}

func (u *upstream) appToken(ctx context.Context) (string, error) {
	token, err := u.forge.Token(ctx)
	if err != nil {
		return "", fmt.Errorf("workspace.git.app has no token: %s", u.describe(err))
	}
	return token, nil
}

func (u *upstream) describe(err error) string {
	// A key that cannot be read has not been sent.
	var known secrets.Credentials
	_ = known.Add(u.keys, nil, nil, u.config.HTTPProxy)
	if u.config.Token != nil {
		_, _ = known.Secret(u.keys, u.config.Token)
	}
	if token := u.minted.Load(); token != nil {
		known.Secrets = append(known.Secrets, *token)
	}
	text := err.Error()
	if reply, ok := errors.AsType[*forge.Error](err); ok && reply.Status != 0 {
		text += known.Route.CaveatAt(cmp.Or(u.config.Forge.APIURL, u.remote.String()))
	}
	// The forge's own words have been cut to size, and the advice that follows them must stay.
	return secrets.Redact(oneLine(text), known.Secrets)
}

// apiTransport reads the route at each request, as git's requests do.
type apiTransport struct{ *upstream }

func (t apiTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	credentials, err := secrets.Read(t.keys, nil, t.config.CA, t.config.HTTPProxy)
	if err != nil {
		return nil, err
	}
	return t.transport.Send(credentials.Route, request)
}

// Proposal is a branch of the repository that a pull request may be made from, and the one that it is for.
type Proposal struct {
	Head, Base string
	// Commit is the head's.
	Commit string
}

// Propose checks that both branches exist, and that the agent may push to the head. An empty base is the default branch.
// Its errors are worded for the model.
func (p *Proxy) Propose(ctx context.Context, head, base string) (Proposal, error) {
	head, base = strings.TrimPrefix(head, branchPrefix), strings.TrimPrefix(base, branchPrefix)
	if !validRef(branchPrefix+head) || base != "" && !validRef(branchPrefix+base) {
		return Proposal{}, errors.New("head and base must be names of this repository's branches, such as fix-login")
	}
	refs, err := p.upstream.lookUp(ctx, "HEAD", branchPrefix+head, branchPrefix+base)
	if err != nil {
		return Proposal{}, err
	}
	defaultBranch, named := strings.CutPrefix(refs["HEAD"].target, branchPrefix)
	if !named {
		return Proposal{}, errors.New("the server names no default branch")
	}
	proposal := Proposal{Head: head, Base: cmp.Or(base, defaultBranch), Commit: refs[branchPrefix+head].commit}
	rules := pushRules{entries: p.config.PushBranches, defaultBranch: defaultBranch}
	switch refusal := rules.whyNot(update{ref: branchPrefix + head}); {
	case refusal != "":
		return Proposal{}, fmt.Errorf("the head must be a branch that you may push, and %q is not: %s", head, refusal)
	case proposal.Commit == "":
		return Proposal{}, fmt.Errorf("the repository has no branch %q; commit your work, and push it to that branch first", head)
	case base != "" && refs[branchPrefix+base].commit == "":
		return Proposal{}, fmt.Errorf("the repository has no branch %q; leave base out for the default branch, %s", base, defaultBranch)
	case proposal.Head == proposal.Base:
		return Proposal{}, fmt.Errorf("head and base are both %q; push your work to a branch of its own", head)
	}
	return proposal, nil
}
