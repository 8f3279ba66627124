package openai

import (
	"context"
	"errors"
	"net/http"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

var conversationRules = rules{"items": only("give the messages as the input of the first response", "[]")}

type conversationObject struct {
	ID        string            `json:"id"`
	Object    string            `json:"object"`
	CreatedAt int64             `json:"created_at"`
	Metadata  map[string]string `json:"metadata"`
}

type deletedConversation struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Deleted bool   `json:"deleted"`
}

// awaitsFirstResponse reports whether a session is a conversation that waits for its first response to name an agent.
func awaitsFirstResponse(session *v1alpha1.AgentSession) bool {
	return session.Labels[exchange.LabelOrigin] == originConversations && session.Spec.Suspend && session.Status.TurnCount == 0
}

func findConversation(ctx context.Context, c *client.Client, param, name string) (*v1alpha1.AgentSession, error) {
	if isName(name) {
		if session, err := exchange.OpenSession(ctx, c, name); !errors.Is(err, client.ErrNotFound) {
			return session, err
		}
	}
	return nil, refusal(http.StatusNotFound, "not_found", param,
		"namespace %q has no session %.100q that is open to you, which is what a conversation is", c.Namespace(), name)
}

func createConversation(w http.ResponseWriter, r *http.Request, c *caller) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	metadata := readMetadata(body)
	body.finish(conversationRules)
	if *body.firstErr != nil {
		return *body.firstErr
	}
	if err := c.identify(r.Context()); err != nil {
		return err
	}
	annotations, err := c.metadataAnnotations(r.Context(), metadata)
	if err != nil {
		return err
	}
	agents, err := c.client.Agents(r.Context())
	if err != nil {
		return err
	}
	forbidRetries(w)
	// A session must name an Agent that the caller may use. While it is suspended, it takes nothing of it.
	err = refusal(http.StatusNotFound, "model_not_found", "", "namespace %q has no Agent to hold a conversation with", c.client.Namespace())
	for i := range agents.Items {
		object := exchange.NewSession(originConversations, agents.Items[i].Name, c.owner(), v1alpha1.SessionDefaults{})
		object.GenerateName, object.Annotations, object.Spec.Suspend = "conv-", annotations, true
		var session *client.Session
		if session, err = c.client.Create(r.Context(), object); err == nil {
			return replyConversation(w, r, c, session.Name())
		} else if !errors.Is(err, client.ErrForbidden) {
			break
		}
	}
	return err
}

func getConversation(w http.ResponseWriter, r *http.Request, c *caller) error {
	if err := c.identify(r.Context()); err != nil {
		return err
	}
	return replyConversation(w, r, c, r.PathValue("id"))
}

func replyConversation(w http.ResponseWriter, r *http.Request, c *caller, name string) error {
	session, err := findConversation(r.Context(), c.client, "", name)
	if err != nil {
		return err
	}
	out := conversationObject{ID: name, Object: "conversation", CreatedAt: session.CreationTimestamp.Unix()}
	if out.Metadata, err = c.metadataOf(r.Context(), session); err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, out)
}

func deleteConversation(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	session, err := findConversation(r.Context(), c, "", r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := c.Session(session.Name).Delete(r.Context()); err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, deletedConversation{ID: session.Name, Object: "conversation.deleted", Deleted: true})
}
