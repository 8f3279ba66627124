package client

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
)

// parallelReviews is how many questions about the caller's rights are asked at once.
const parallelReviews = 8

// UsableAgents returns the Agents on which the caller has the verb "use", in order of name. A caller who may not list
// Agents gets those that their roles name, and of one that they may not read, only the name.
func (c *Client) UsableAgents(ctx context.Context) ([]v1alpha1.Agent, error) {
	list, err := c.Agents(ctx)
	if errors.Is(err, ErrForbidden) {
		return c.agentsNamedInRoles(ctx, err)
	} else if err != nil {
		return nil, err
	}
	if all, err := c.mayUse(ctx, ""); err != nil {
		return nil, err
	} else if all {
		return list.Items, nil
	}
	allowed := make([]bool, len(list.Items))
	var reviews errgroup.Group
	reviews.SetLimit(parallelReviews)
	for i := range list.Items {
		reviews.Go(func() (err error) {
			allowed[i], err = c.mayUse(ctx, list.Items[i].Name)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, err
	}
	var usable []v1alpha1.Agent
	for i := range list.Items {
		if allowed[i] {
			usable = append(usable, list.Items[i])
		}
	}
	return usable, nil
}

func (c *Client) mayUse(ctx context.Context, agent string) (bool, error) {
	return c.may(ctx, authorizationv1.ResourceAttributes{Verb: "use", Group: v1alpha1.GroupVersion.Group, Resource: "agents", Name: agent})
}

// agentsNamedInRoles returns the refusal of the list if no role names an Agent.
func (c *Client) agentsNamedInRoles(ctx context.Context, refusal error) ([]v1alpha1.Agent, error) {
	review := authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: c.namespace}}
	if err := askAuthorizer(ctx, c, "selfsubjectrulesreviews", &review); err != nil {
		return nil, err
	}
	covers := func(values []string, value string) bool {
		return slices.Contains(values, value) || slices.Contains(values, "*")
	}
	var names []string
	for _, rule := range review.Status.ResourceRules {
		if covers(rule.APIGroups, v1alpha1.GroupVersion.Group) && covers(rule.Resources, "agents") && covers(rule.Verbs, "use") {
			names = append(names, rule.ResourceNames...)
		}
	}
	if len(names) == 0 {
		return nil, refusal
	}
	slices.Sort(names)
	var agents []v1alpha1.Agent
	for _, name := range slices.Compact(names) {
		switch agent, err := c.Agent(ctx, name); {
		case err == nil:
			agents = append(agents, *agent)
		case errors.Is(err, ErrForbidden):
			agents = append(agents, v1alpha1.Agent{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}})
		case !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrInvalid):
			return nil, err
		}
	}
	return agents, nil
}
