package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"parley.dev/parley/client"
)

const privacyHelp = `The new session is private: only you, those you share it with and administrators can read or change it.
With --shared it belongs to the namespace.`

func addSharedFlag(cmd *cobra.Command, shared *bool) {
	cmd.Flags().BoolVar(shared, "shared", false, "give the new session no owner and no memory scope, so that its whole namespace can use it")
}

// checkPrivate fails if the caller could not use a private session, so that none is created.
func checkPrivate(ctx context.Context, c *client.Client, name string) error {
	err := c.CheckPrivate(ctx, name)
	// A caller who is not authenticated is not helped by --shared.
	if apierrors.IsUnauthorized(err) || !errors.Is(err, client.ErrUnavailable) && !errors.Is(err, client.ErrForbidden) {
		return err
	}
	return fmt.Errorf("no private session was created: %w. With --shared the session belongs to the namespace, and its turns "+
		"need no live API", err)
}
