package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/api/live"
)

// Memories returns the memories that the caller may use, in order of name: those of their own scopes, of the scopes that they
// were granted, and of their private sessions. Empty ones are left out.
func (c *Client) Memories(ctx context.Context) (memories []live.Memory, err error) {
	for after, more := "", true; more; more = after != "" {
		response, err := c.callLive(ctx, http.MethodGet, "memories", url.Values{"after": {after}}, nil)
		if err != nil {
			return nil, err
		}
		var page live.Memories
		err = json.NewDecoder(response.Body).Decode(&page)
		_ = response.Body.Close()
		if err != nil {
			return nil, interruptedResponse(ctx, "reading memories", err)
		}
		memories, after = append(memories, page.Items...), page.Next
	}
	return memories, nil
}

// DeleteMemoryEntry deletes the entry with this id from the memory with this name, as Memories gives them. The error is
// ErrNotFound if there is no such entry in a memory that the caller may use.
func (c *Client) DeleteMemoryEntry(ctx context.Context, memory, id string) error {
	if len(validation.IsDNS1123Subdomain(memory)) > 0 {
		return failure(ErrInvalid, "%q is not the name of a memory", memory)
	}
	response, err := c.callLive(ctx, http.MethodDelete, "memories/"+memory+"/entries", url.Values{"id": {id}}, nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
