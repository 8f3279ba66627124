package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// cleanUpTime bounds each thing that is undone after a signal or a timeout.
const cleanUpTime = 10 * time.Second

var permissionModes = []string{
	string(v1alpha1.PermissionsReadOnly), string(v1alpha1.PermissionsAsk), string(v1alpha1.PermissionsEdit), string(v1alpha1.PermissionsFull),
}

// permissions is the value of --permissions.
type permissions v1alpha1.Permissions

func (p *permissions) String() string { return string(*p) }
func (p *permissions) Type() string   { return "mode" }

func (p *permissions) Set(value string) error {
	for _, mode := range permissionModes {
		if strings.EqualFold(mode, value) {
			*p = permissions(mode)
			return nil
		}
	}
	return fmt.Errorf("use one of %s", strings.Join(permissionModes, ", "))
}

// newSession is the flags of a verb that creates a session from an Agent.
type newSession struct {
	name        string
	revision    string
	providers   []string
	permissions permissions
	remove      bool
	shared      bool
	settings    settings
	// memoryScope is nil unless it is given, because "" asks for none.
	memoryScope *string
	snapshot    *types.UID
}

func (n *newSession) addFlags(a *app, cmd *cobra.Command) {
	cmd.Flags().StringVar(&n.name, "name", "", "the new session's name (default: made from the agent's)")
	cmd.Flags().StringSliceVar(&n.providers, "providers", nil, "which of the agent's providers to use, in order (default: all)")
	cmd.Flags().Var(&n.permissions, "permissions", "narrow the agent's permissions to "+strings.Join(permissionModes, ", "))
	cmd.Flags().StringVar(&n.revision, "revision", "",
		"the branch, tag or commit to check out of the agent's repository (default: its default branch)")
	cmd.Flags().Func("memory-scope",
		"share memory with the agent's sessions of this `scope`, or with \"\" have no scope (default: your user name, unless --shared)",
		func(scope string) error {
			n.memoryScope = &scope
			return nil
		})
	addSharedFlag(cmd, &n.shared)
	n.settings.addFlags(cmd, "from the agent's sessionDefaults")
	cmd.Flags().Func("existing-snapshot", "start with the history and files of the deleted, hibernated session that had this `uid`",
		func(text string) (err error) {
			n.snapshot, err = client.ParseExistingSnapshot(text)
			return err
		})
	completeFlag(cmd, "existing-snapshot", cobra.NoFileCompletions)
	cmd.Flags().BoolVar(&n.remove, "rm", false, "delete the new session at the end, whatever the outcome")
	completeFlag(cmd, "permissions", cobra.FixedCompletions(permissionModes, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "providers", a.from(func(ctx context.Context, c *client.Client, args []string) []string {
		if len(args) == 0 {
			return nil
		}
		return providersOf(ctx, c, args[0])
	}))
}

// given reports whether any flag describes a new session.
func (n *newSession) given() bool {
	return n.remove || n.name != "" || n.revision != "" || n.providers != nil || n.permissions != "" || n.memoryScope != nil ||
		n.shared || n.snapshot != nil || n.settings.given()
}

// makePrivate gives a new session the caller as its owner, and the caller's own memory scope.
func makePrivate(ctx context.Context, c *client.Client, session *v1alpha1.AgentSession) (err error) {
	checked := make(chan error, 1)
	go func() { checked <- checkPrivate(ctx, c, session.Name) }()
	session.Spec.Owner, err = c.WhoAmI(ctx)
	if err := cmp.Or(<-checked, err); err != nil {
		return err
	}
	session.Spec.MemoryScope, err = c.OwnMemoryScope(ctx)
	return err
}

// with creates the session, uses it, and deletes it if that was asked for.
func (n *newSession) with(ctx context.Context, c *client.Client, agent string, use func(*client.Session) error) error {
	session := &v1alpha1.AgentSession{Spec: v1alpha1.AgentSessionSpec{
		AgentRef: v1alpha1.AgentRef{Name: agent}, Providers: n.providers, Permissions: v1alpha1.Permissions(n.permissions),
		Workspace: v1alpha1.SessionWorkspace{Revision: n.revision},
		Storage:   v1alpha1.Storage{ExistingSnapshot: ptr.Deref(n.snapshot, "")},
	}}
	session.Name = n.name
	n.settings.apply(session)
	if !n.shared {
		if err := makePrivate(ctx, c, session); err != nil {
			return err
		}
	}
	if n.memoryScope != nil {
		session.Spec.MemoryScope = *n.memoryScope
	}
	s, err := c.Create(ctx, session)
	if err != nil {
		return err
	}
	err = use(s)
	if !n.remove {
		return err
	}
	deleting, cancel := cleanupContext(ctx)
	defer cancel()
	if failed := s.Delete(deleting); failed != nil && !errors.Is(failed, client.ErrNotFound) {
		return errors.Join(err, fmt.Errorf("deleting session %q: %w", s.Name(), failed))
	}
	return err
}

// cleanupContext returns a context that goes on after its parent has ended.
func cleanupContext(ctx context.Context) (context.Context, func()) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
}
