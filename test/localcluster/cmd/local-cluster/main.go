// Command local-cluster runs the local cluster until it is told to stop.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"parley.dev/parley/test/localcluster"
)

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(); err != nil {
		slog.Error("the local cluster failed", "cause", err)
		os.Exit(1)
	}
}

func run() error {
	// controller-runtime has taken -kubeconfig in the program's own set.
	flags := flag.NewFlagSet("local-cluster", flag.ExitOnError)
	var options localcluster.Options
	kubeconfig := flags.String("kubeconfig", "", "the `file` to write once the cluster is ready (required)")
	flags.BoolVar(&options.AllowHostShell, "allow-host-shell", false, "let a real model run commands on this machine")
	if err := flags.Parse(os.Args[1:]); err != nil || *kubeconfig == "" {
		return errors.Join(err, errors.New("-kubeconfig is required"))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	cluster, err := localcluster.Start(ctx, options)
	if err != nil {
		return err
	}
	if err = os.Symlink(cluster.Kubeconfig, *kubeconfig); err == nil {
		slog.Info("ready", "logs", filepath.Dir(cluster.Kubeconfig))
		<-ctx.Done()
	}
	return errors.Join(err, cluster.Stop())
}
