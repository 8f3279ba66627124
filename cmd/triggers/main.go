// Command triggers runs AgentTriggers: it takes their deliveries, keeps their schedules, and posts their turns.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"parley.dev/parley/internal/operator"
	"parley.dev/parley/internal/triggers"
	"parley.dev/parley/internal/version"
)

const maxURLBytes = 2048

func main() { operator.Main("the trigger program", run) }

func run() error {
	var options triggers.Options
	options.AddFlags(flag.CommandLine, ":8082")
	flag.StringVar(&options.Listen, "listen", ":8080", "the HTTP `address` for deliveries")
	flag.Func("external-url", "the `URL` at which senders reach -listen, for each trigger's status.url (default that of the Service)",
		func(text string) error {
			address, err := url.Parse(text)
			if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.User != nil ||
				strings.ContainsAny(text, "?#") || len(text) > maxURLBytes {
				return fmt.Errorf("it must be an http or https URL of at most %d bytes, with no user, query or fragment", maxURLBytes)
			}
			options.ExternalURL = strings.TrimRight(text, "/")
			return nil
		})
	flag.DurationVar(&options.StallTimeout, "stall-timeout", 10*time.Minute,
		"how long a run waits for a session that is stalled, suspended or unreachable, before it fails")
	flag.IntVar(&options.MaxWaiting, "max-waiting", 1000, "how many runs of one trigger may wait, from 1 to 10000")
	if done, err := operator.ParseFlags(); done {
		return err
	}
	switch {
	case options.StallTimeout < time.Second:
		return errors.New("-stall-timeout must be at least 1s")
	case options.MaxWaiting < 1 || options.MaxWaiting > 10_000:
		return errors.New("-max-waiting must be from 1 to 10000")
	case options.ExternalURL == "":
		options.ExternalURL = fmt.Sprintf("http://%s.%s.svc", triggers.ServiceAccount, options.Namespace)
	}

	slog.Info("the trigger program is starting", "version", version.String())
	ctx := ctrl.SetupSignalHandler()
	cluster, err := operator.Connect(ctx)
	if err != nil {
		return err
	}
	manager, err := triggers.NewManager(ctx, cluster, options)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
