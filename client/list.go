package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/fields"

	"parley.dev/parley/api/v1alpha1"
)

// listPageSize is small because one session, with its prompts and answers, may take over a megabyte.
const listPageSize = 100

// ListOptions chooses sessions. The zero value chooses all of the client's namespace.
type ListOptions struct {
	AllNamespaces bool
	// LabelSelector has the syntax of kubectl's --selector.
	LabelSelector string
	// Agent is the Agent that a session's spec names.
	Agent string
	// Owner is the user whose private sessions to list.
	Owner string
}

func (o ListOptions) selectedFields() fields.Set {
	selected := fields.Set{"spec.agentRef.name": o.Agent, "spec.owner": o.Owner}
	maps.DeleteFunc(selected, func(_, value string) bool { return value == "" })
	return selected
}

// ListSessions yields sessions in the API server's order. It reads them a page at a time, and all pages show the same moment.
func (c *Client) ListSessions(ctx context.Context, options ListOptions) iter.Seq2[*v1alpha1.AgentSession, error] {
	return func(yield func(*v1alpha1.AgentSession, error) bool) {
		for next, more := "", true; more; more = next != "" {
			request := c.rest.Verb(http.MethodGet).NamespaceIfScoped(c.namespace, !options.AllNamespaces).Resource(sessions).
				Param("labelSelector", options.LabelSelector).Param("limit", strconv.Itoa(listPageSize)).Param("continue", next)
			if selected := options.selectedFields(); len(selected) > 0 {
				request = request.Param("fieldSelector", selected.AsSelector().String())
			}
			page, err := into[v1alpha1.AgentSessionList](ctx, request, "AgentSessionList")
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Items {
				if !yield(&page.Items[i], nil) {
					return
				}
			}
			next = page.Continue
		}
	}
}
