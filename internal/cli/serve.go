package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway"
)

// tokenVariable keeps a chosen token off the command line, which the machine's other users can read.
const tokenVariable = "PARLEY_TOKEN"

// served is where a gateway can be reached.
type served struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Console has the token in its fragment, which a browser sends to no server.
	Console string `json:"console"`
}

func (a *app) serve() *cobra.Command {
	return a.serving(&cobra.Command{
		Use:   "serve",
		Short: "Serve the REST and OpenAI-compatible APIs on loopback",
		Long: `Serve the REST and OpenAI-compatible APIs and the console on 127.0.0.1, until interrupted.

Whoever has the token acts with the rights of your kubeconfig.`,
		Example: `  kubectl parley serve --port 8080
  curl -H "Authorization: Bearer $TOKEN" http://127.0.0.1:8080/v1/agents`,
	}, 8080, func(served) func() { return func() {} })
}

// serving makes a verb that runs the gateway. started is called once it listens, and what that returns at the end.
func (a *app) serving(cmd *cobra.Command, defaultPort uint16, started func(served) (undo func())) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	port := cmd.Flags().Uint16("port", defaultPort, "the port to listen on, or 0 for a free one")
	// This hides kubectl's flag of the same name.
	token := cmd.Flags().String("token", "", "the token that callers must send (default: $"+tokenVariable+", or else a random one)")
	shared := cmd.Flags().Bool("shared", false, "make new sessions belong to the namespace, and not be private to you")
	return a.verb(a.printing(cmd), func(ctx context.Context, c *client.Client, _ []string) error {
		if !cmd.Flags().Changed("token") {
			*token = cmp.Or(os.Getenv(tokenVariable), rand.Text())
		}
		handler, err := a.gateway(gateway.Options{Namespace: c.Namespace(), Shared: *shared}, *token)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
		if err != nil {
			return fmt.Errorf("%w: choose another with --port, or 0 for a free one", err)
		}
		defer listener.Close()
		at := served{URL: "http://" + listener.Addr().String(), Token: *token}
		at.Console = at.URL + "/#token=" + url.QueryEscape(*token)
		if a.output != "" {
			err = printValue(a, at)
		} else {
			_, err = fmt.Fprintf(a.out, "URL:      %s\nToken:    %s\nConsole:  %s\n", at.URL, at.Token, at.Console)
		}
		if err != nil {
			return err
		}
		a.note("Serving the namespace %s, with your rights. Ctrl-C stops it.", c.Namespace())
		defer started(at)()
		return gateway.Serve(ctx, listener, handler)
	})
}

func (a *app) gateway(options gateway.Options, token string) (http.Handler, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	options.Callers, err = gateway.SharedToken(config, token)
	if errors.Is(err, gateway.ErrBadToken) {
		return nil, usageError{err}
	} else if err != nil {
		return nil, err
	}
	return gateway.New(options)
}
