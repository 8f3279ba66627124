// Package cli is kubectl parley: one file for each verb, on the Go client.
//
// Standard output carries only what a verb was asked for. Progress and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
)

// app is one run of the plugin.
type app struct {
	in       *os.File
	out, err io.Writer

	kube    *genericclioptions.ConfigFlags
	output  format
	timeout time.Duration
	// parsed is true once the command line has been accepted. An error before that is one of usage.
	parsed bool
}

// Main runs a command line, with the program's name first, and returns its exit status.
func Main(ctx context.Context, args []string, in *os.File, out, errOut io.Writer) int {
	// client-go logs each broken watch, which would corrupt the screen. The client reconnects by itself.
	klog.SetLogger(logr.Discard())
	a := &app{in: in, out: out, err: errOut, kube: genericclioptions.NewConfigFlags(true)}
	root := a.root()
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl_complete-") {
		args = slices.Insert(args, 1, cobra.ShellCompRequestCmd)
	}
	root.SetArgs(args[1:])
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.parsed {
		err = usageError{err}
	}
	status := statusOf(err)
	if is[commandStatus](err) {
		return status
	}
	if err != nil && status != exitBrokenPipe {
		a.note("error: %s", err)
	}
	if status == exitUsage {
		a.note("See '%s --help'.", cmd.CommandPath())
	}
	return status
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-parley",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl parley"},
		Long:        "Hold conversations with the LLM agents of a cluster.\n\n" + exitHelp,
		Example: `  kubectl parley chat coder
  kubectl parley run coder "Find the bug." --name fix-login
  kubectl parley send fix-login "Fix it."
  kubectl parley diff fix-login | git apply`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetOut(a.out)
	root.SetErr(a.err)
	// A limit on each request would cut streams, so --timeout stands in for --request-timeout.
	a.kube.Timeout = nil
	a.kube.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "kubeconfig", "as"}, flag.Name)
	})
	completeFlag(root, "context", a.contexts)
	completeFlag(root, "namespace", a.namespaces)

	group := func(title string, verbs ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, verb := range verbs {
			verb.GroupID = title
		}
		root.AddCommand(verbs...)
	}
	group("Talk:", a.chat(), a.run(), a.send(), a.trigger(), a.cancel(), a.approve(), a.deny())
	group("Read:", a.list(), a.logs(), a.transcript(), a.summary(), a.diff(), a.attachments(), a.cp(), a.usage(), a.harnesses(), a.version())
	group("Manage:", a.shell(), a.share(), a.memory(), a.switchAgent(), a.suspend(), a.resume(), a.close(), a.resetBreaker(),
		a.export(), a.importArchive(), a.fork())
	group("Serve:", a.ui(), a.serve())
	return root
}

// action is what a verb does, once its command line has been parsed.
type action func(ctx context.Context, c *client.Client, args []string) error

// verb gives a command its action, and --timeout.
func (a *app) verb(cmd *cobra.Command, do action) *cobra.Command {
	cmd.Flags().DurationVar(&a.timeout, "timeout", 0, "give up after this long, such as 90s or 10m (default: never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.timeout < 0 {
			return errors.New("--timeout cannot be negative")
		}
		a.parsed = true
		ctx := cmd.Context()
		if a.timeout > 0 {
			var cancel func()
			ctx, cancel = context.WithTimeoutCause(ctx, a.timeout, timeoutError(a.timeout))
			defer cancel()
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		// A request that was cut short names the context's end, and not always its cause.
		if err = do(ctx, c, args); err != nil && ctx.Err() != nil && !errors.Is(err, context.Cause(ctx)) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		return err
	}
	return cmd
}

func (a *app) connect() (*client.Client, error) {
	namespace, _, err := a.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return a.connectTo(namespace)
}

func (a *app) connectTo(namespace string) (*client.Client, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	return client.New(config, namespace)
}

func (a *app) config() (*rest.Config, error) {
	config, err := a.kube.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.UserAgent = "kubectl-parley"
	return config, nil
}

// takes checks the number of arguments against the command's own synopsis.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if _, synopsis, _ := strings.Cut(cmd.Use, " "); len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s, and got %s", cmd.Name(), synopsis, render.Count(len(args), "argument"))
		}
		return nil
	}
}

// command is a command line to suggest, aimed at the same cluster and namespace as this one.
func (a *app) command(words ...string) string {
	for _, flag := range []struct {
		name  string
		value *string
	}{{"--kubeconfig", a.kube.KubeConfig}, {"--context", a.kube.Context}, {"-n", a.kube.Namespace}} {
		if value := *flag.value; strings.ContainsAny(value, " '\"$&;()*") {
			words = append(words, flag.name, quote(value))
		} else if value != "" {
			words = append(words, flag.name, value)
		}
	}
	return safe.Line("kubectl parley " + strings.Join(words, " "))
}

// note writes a line to standard error.
func (a *app) note(format string, args ...any) {
	_, _ = fmt.Fprintln(a.err, safe.Exact(fmt.Sprintf(format, args...))) // there is nowhere else to say so
}

// sink prints to a screen in the style that it has at the time.
func sink(s *screen.Screen) render.Sink {
	return render.Sink{Style: func() render.Style { return render.StyleOf(s) }, Print: s.Print}
}
