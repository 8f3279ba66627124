// Command sandbox runs a session's file and shell tools, in whatever image the Agent names.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"parley.dev/parley/internal/sandbox/server"
)

func main() {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	if err := run(); err != nil {
		slog.Error("the sandbox failed", "cause", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var s server.Server
	socket := flag.String("socket", "", "the runner's `socket`")
	flag.StringVar(&s.Workspace, "workspace", "", "the `folder` that commands start in")
	flag.StringVar(&s.Homes, "homes", "", "the `folder` that holds each agent's home")
	flag.Parse()
	if *socket == "" || s.Workspace == "" || s.Homes == "" {
		return errors.New("-socket, -workspace and -homes are required; the manager starts this program in a session's pod")
	}
	if s.Processes, err = server.AdoptProcesses(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	s.Run(ctx, *socket)

	last, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return s.Processes.KillAll(last)
}
