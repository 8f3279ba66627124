package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"

	"github.com/spf13/cobra"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/screen"
	"parley.dev/parley/internal/protocol/sandbox"
)

func (a *app) shell() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell SESSION [-- COMMAND]",
		Short: "Open a shell, or run a command, in a session's sandbox",
		Long: `Open a shell, or run a command, in a session's sandbox, with the user, the folder and the environment
that the agent's bash tool has. It wakes a session that sleeps, and exits with the command's status.

It takes the right to create pods/exec, which none of Parley's roles has.`,
		Example: `  kubectl parley shell fix-login
  kubectl parley shell fix-login -- git status
  kubectl parley shell fix-login -- sh -c 'cat > notes.md' < notes.md`,
		Args: shellArgs, ValidArgsFunction: a.completing(sessionNames),
	}
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		config, err := a.config()
		if err != nil {
			return err
		}
		ctx, release := context.WithCancel(ctx)
		defer release()
		s := c.Session(args[0])
		stop := a.showWake(ctx, s)
		session, err := s.HoldSandbox(ctx)
		stop()
		if err != nil {
			return err
		}
		if len(args) == 1 {
			a.warnOfExpiry(session)
		}
		return a.runInSandbox(ctx, config, session, args[1:])
	})
}

func shellArgs(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash == 1 || dash < 0 && len(args) == 1 {
		return nil
	}
	return fmt.Errorf("shell takes SESSION, and then any command after --, and got %s", render.Count(len(args), "argument"))
}

// warnOfExpiry names the deadline that an open shell does not hold off.
func (a *app) warnOfExpiry(session *v1alpha1.AgentSession) {
	if spec := &session.Spec; spec.Storage.Type == v1alpha1.StorageEphemeral && spec.IdleTimeout != nil {
		left := min(spec.IdleTimeout.Duration, cmp.Or(spec.TTLAfterIdle, spec.IdleTimeout).Duration)
		a.note("The session is Ephemeral: it ends %s after its last turn, even if this shell is open.", left)
	}
}

func (a *app) runInSandbox(ctx context.Context, config *rest.Config, session *v1alpha1.AgentSession, command []string) error {
	streams := remotecommand.StreamOptions{Stdin: a.in, Stdout: a.out, Tty: screen.IsTerminal(a.in) && screen.IsTerminal(a.out)}
	// A terminal has one stream for both kinds of output.
	if !streams.Tty {
		streams.Stderr = a.err
	}
	executor, err := sandboxExecutor(config, session, command, streams.Tty)
	if err != nil {
		return fmt.Errorf("configuring the connection: %w", err)
	}
	if streams.Tty {
		err = streamOnTerminal(ctx, executor, streams)
	} else {
		err = executor.StreamWithContext(ctx, streams)
	}
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return commandStatus(exit.Code)
	}
	switch {
	case err == nil:
		return nil
	case execDenied(ctx, config, session):
		return fmt.Errorf(`%w: a shell takes the verb "create" on pods/exec, which none of Parley's roles has: %w`, client.ErrForbidden, err)
	}
	return fmt.Errorf("running in the sandbox of pod %q: %w", session.Status.PodName, err)
}

// execDenied asks the API server whether the caller lacks the right to exec. The error of a refused exec has only text.
func execDenied(ctx context.Context, config *rest.Config, session *v1alpha1.AgentSession) bool {
	reviews, err := authorization.NewForConfig(config)
	if err != nil {
		return false
	}
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: session.Namespace, Verb: "create", Resource: "pods", Subresource: "exec", Name: session.Status.PodName,
	}
	review, err = reviews.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && !review.Status.Allowed
}

// sandboxExecutor names the container, so that a pod with no sandbox is refused, and the runner is never entered.
func sandboxExecutor(config *rest.Config, session *v1alpha1.AgentSession, command []string, tty bool) (remotecommand.Executor, error) {
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	address.Path = path.Join("/", address.Path, "api/v1/namespaces", session.Namespace, "pods", session.Status.PodName, "exec")
	address.RawQuery = url.Values{
		"container": {v1alpha1.ContainerSandbox},
		"command":   append([]string{path.Join(sandbox.SharedDir, sandbox.BinaryName), "-" + sandbox.ShellFlag, "--"}, command...),
		"stdin":     {"true"}, "stdout": {"true"}, "stderr": {strconv.FormatBool(!tty)}, "tty": {strconv.FormatBool(tty)},
	}.Encode()
	websocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	// A WebSocket also takes the verb "get", and some proxies pass only one of the two protocols.
	return remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}
