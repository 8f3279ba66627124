package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"parley.dev/parley/api/live"
)

// liveAPIPatience is long enough for a manager to restart.
const liveAPIPatience = 20 * time.Second

// MayUpload asks the API server whether the caller has the rights that WriteFile and Unpack need.
func (s *Session) MayUpload(ctx context.Context) (bool, error) {
	for _, subresource := range []string{"upload", "proxy"} {
		if allowed, err := s.mayCreate(ctx, subresource); !allowed {
			return false, err
		}
	}
	return true, nil
}

func (s *Session) mayCreate(ctx context.Context, subresource string) (bool, error) {
	return s.client.may(ctx, authorizationv1.ResourceAttributes{
		Verb: "create", Group: live.Group, Resource: sessions, Subresource: subresource, Name: s.name,
	})
}

// CheckPrivate returns an error if the caller could not send a turn to a private session of this name, which may be empty.
// Call it before Create, so as not to make a session that is of no use.
//
// With no live API the error is ErrNoLiveAPI, and with no right to post it is ErrForbidden. A live API that does not
// answer is given 20 s to come back, and is then ErrUnavailable.
func (c *Client) CheckPrivate(ctx context.Context, name string) error {
	allowed, err := c.Session(name).mayCreate(ctx, "turns")
	if err != nil {
		return err
	}
	if !allowed {
		return failure(ErrForbidden, `you may not post turns in namespace %s: that takes the verb "create" on agentsessions/turns `+
			"in the API group %s, which the role parley-user has", c.namespace, live.Group)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, liveAPIPatience, failure(ErrUnavailable, "the live API stayed away"))
	defer cancel()
	return retrying(ctx, func() error {
		response, err := c.callGroup(ctx, http.MethodGet, "", nil, nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// may asks the API server whether the caller has a right in the client's namespace.
func (c *Client) may(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	right.Namespace = c.namespace
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &right
	err := askAuthorizer(ctx, c, "selfsubjectaccessreviews", &review)
	return review.Status.Allowed, err
}

// askAuthorizer fills in the status of a review.
func askAuthorizer[Review authorizationv1.SelfSubjectAccessReview | authorizationv1.SelfSubjectRulesReview](
	ctx context.Context, c *Client, resource string, review *Review,
) error {
	ask, _ := json.Marshal(review) // it has only strings
	result := c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1", resource).SetHeader("Content-Type", "application/json").Body(ask).Do(ctx)
	if err := result.Error(); err != nil {
		return fmt.Errorf("looking up the caller's rights: %w", classify(err))
	}
	answer, _ := result.Raw() // its error is the one above
	return json.Unmarshal(answer, review)
}
