package client

import (
	"context"

	"parley.dev/parley/internal/memoryscope"
)

// OwnMemoryScope returns a spec.memoryScope that stands for the caller: the name that the API server knows
// them by, or its hash if the field cannot hold it.
func (c *Client) OwnMemoryScope(ctx context.Context) (string, error) {
	name, err := c.WhoAmI(ctx)
	return memoryscope.Of(name), err
}
