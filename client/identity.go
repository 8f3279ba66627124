package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	authenticationv1 "k8s.io/api/authentication/v1"

	"parley.dev/parley/api/v1alpha1"
)

// maxUserNameCharacters is the schema's limit of a v1alpha1.UserName.
const maxUserNameCharacters = 512

// WhoAmI returns the name that the API server knows the caller by. It is the value for the owner of a private session.
func (c *Client) WhoAmI(ctx context.Context) (string, error) {
	user, err := c.userInfo(ctx)
	return user.Username, err
}

func (c *Client) userInfo(ctx context.Context) (user authenticationv1.UserInfo, err error) {
	const ask = `{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`
	result := c.rest.Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").SetHeader("Content-Type",
		"application/json").Body([]byte(ask)).Do(ctx)
	if err := result.Error(); err != nil {
		return user, fmt.Errorf("looking up the caller's user name: %w", classify(err))
	}
	answer, _ := result.Raw() // its error is the one above
	var review authenticationv1.SelfSubjectReview
	if err := json.Unmarshal(answer, &review); err != nil {
		return user, failure(ErrInvalid, "reading the caller's user name: %w", err)
	}
	c.user.Store(&review.Status.UserInfo.Username)
	return review.Status.UserInfo, nil
}

// userName is WhoAmI, but asks only once in the client's life.
func (c *Client) userName(ctx context.Context) (string, error) {
	if name := c.user.Load(); name != nil {
		return *name, nil
	}
	return c.WhoAmI(ctx)
}

// author returns the caller's name for an entry of spec.turns. An author is optional, so it is empty for a caller who may
// not look up their name, or whose name does not fit.
func (c *Client) author(ctx context.Context) (string, error) {
	if c.nameWithheld.Load() {
		return "", nil
	}
	name, err := c.userName(ctx)
	if errors.Is(err, ErrForbidden) || utf8.RuneCountInString(name) > maxUserNameCharacters {
		c.nameWithheld.Store(true)
		return "", nil
	}
	return name, err
}

// sign names the caller as the author of an entry's prompt and of its cancel, unless the entry names one.
func (c *Client) sign(ctx context.Context, entry *v1alpha1.Turn) error {
	name, err := c.author(ctx)
	if entry.Prompt != "" {
		entry.By = cmp.Or(entry.By, name)
	}
	if entry.Cancel {
		entry.CancelledBy = cmp.Or(entry.CancelledBy, name)
	}
	return err
}
