package client

import (
	"context"
	"encoding/json"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"

	"parley.dev/parley/api/live"
)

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
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: s.client.namespace, Verb: "create", Group: live.Group, Resource: sessions, Subresource: subresource, Name: s.name,
	}
	ask, _ := json.Marshal(review) // it has only strings
	result := s.client.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", "application/json").Body(ask).Do(ctx)
	if err := result.Error(); err != nil {
		return false, fmt.Errorf("looking up the caller's rights: %w", classify(err))
	}
	answer, _ := result.Raw() // its error is the one above
	err := json.Unmarshal(answer, &review)
	return review.Status.Allowed, err
}
