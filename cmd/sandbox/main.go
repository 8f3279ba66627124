// Command sandbox runs a session's file and shell tools, in whatever image the Agent names.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/files"
	"parley.dev/parley/internal/sandbox/server"
)

// The exit statuses of a command that could not be run are those of a shell.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func main() {
	socket := flag.String("socket", filepath.Join(sandbox.SharedDir, sandbox.SocketName), "the runner's `socket`")
	workspace := flag.String("workspace", sandbox.WorkspaceDir, "the `folder` that commands start in")
	homes := flag.String("homes", sandbox.HomesDir, "the `folder` that holds each agent's home")
	shell := flag.Bool(sandbox.ShellFlag, false, "run the arguments, or with none a shell, in the agent's environment")
	flag.Parse()
	if *shell {
		status, err := server.Shell(context.Background(), filepath.Dir(*socket), *workspace, *homes, flag.Args())
		if err == nil {
			os.Exit(status)
		}
		fmt.Fprintln(os.Stderr, "error:", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			os.Exit(exitNotFound)
		}
		os.Exit(exitCannotRun)
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	attachments := cmp.Or(os.Getenv(sandbox.AttachmentsVariable), sandbox.AttachmentsDir)
	if err := serve(*socket, server.Folders{Workspace: *workspace, Homes: *homes, Attachments: attachments}); err != nil {
		slog.Error("the sandbox failed", "cause", err)
		os.Exit(1)
	}
}

func serve(socket string, in server.Folders) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	defer filetree.HoldModes() // a read may have changed a mode for a moment
	rest := idle.NewRest()
	go files.Serve(ctx, filepath.Join(filepath.Dir(socket), sandbox.FilesSocketName), in.Workspace, in.Homes, rest)
	return server.Run(ctx, socket, in, rest)
}
