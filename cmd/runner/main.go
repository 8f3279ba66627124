// Command runner runs one session: the agent loop, its keys and its journal.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/runner"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/harness/claudecode"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/opencode"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/linkserver"
	"parley.dev/parley/internal/runner/liveapi"
	"parley.dev/parley/internal/runner/logging"
	"parley.dev/parley/internal/runner/netproxy"
	"parley.dev/parley/internal/runner/sandboxclient"
)

func main() {
	desired := new(latest.Value[*link.Desired])
	logging.Install(os.Stderr, desired)
	if err := run(desired); err != nil {
		slog.Error("the runner failed", "cause", err)
		os.Exit(1)
	}
}

func run(desired *latest.Value[*link.Desired]) error {
	r := &runner.Runner{Desired: desired, Observed: new(latest.Value[*link.Observed]), Rest: idle.NewRest()}
	r.Attachments = &attachment.Store{Dir: cmp.Or(os.Getenv(sandbox.AttachmentsVariable), sandbox.AttachmentsDir)}
	r.Attachments.MaxBytes, _ = strconv.ParseInt(os.Getenv(sandbox.UploadLimitVariable), 10, 64) // 0 if there is no limit
	r.Drivers = map[string]driver.Driver{
		catalog.ClaudeCode: claudecode.Driver{}, catalog.Codex: codex.Driver{}, catalog.OpenCode: opencode.Driver{},
	}
	server := &linkserver.Server{Desired: r.Desired, Observed: r.Observed}
	listen := flag.String("listen", "", "the `address` of the link")
	keys := flag.String("keys", "", "the `folder` of mounted keys")
	shared := flag.String("shared", "", "the `folder` shared with the sandbox, if the pod has one")
	flag.StringVar(&r.StateDir, "state", "", "the `folder` of the journal")
	flag.Int64Var(&r.ReserveBytes, "reserve", 0, "the `bytes` of the volume to keep for the journal")
	flag.StringVar(&server.CAFile, "ca", "", "the `file` with the manager's CA")
	flag.StringVar(&server.TokenFile, "token", "", "the `file` with the pod's token")
	pack := flag.Bool(snapshot.PackFlag, false, "run no session, and serve a snapshot of the volume")
	restore := flag.Bool(snapshot.RestoreFlag, false, "take a snapshot into the volume before the session runs")
	r.Skills = map[string]fs.FS{}
	flag.Func("skill", "a ConfigMap that is mounted as a skill, as `name=folder`; may be repeated", func(value string) error {
		name, folder, _ := strings.Cut(value, "=")
		r.Skills[name] = os.DirFS(folder)
		return nil
	})
	flag.Parse()
	if *listen == "" || *keys == "" || r.StateDir == "" || server.CAFile == "" || server.TokenFile == "" {
		return errors.New("-listen, -keys, -state, -ca and -token are required; the manager starts this program in a session's pod")
	}
	if *pack && *restore || (*pack || *restore) && *shared == "" {
		return errors.New("-pack and -restore exclude each other, and each needs -shared")
	}
	r.Keys = os.DirFS(*keys)
	r.Attachments.Headroom = journal.Headroom(r.ReserveBytes)

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	// The link and the sandbox outlast the runner, which has a turn to pause first.
	outer, finish := context.WithCancel(context.Background())
	defer finish()

	listener, err := new(net.ListenConfig).Listen(outer, "tcp", *listen)
	if err != nil {
		return fmt.Errorf("listening for the manager: %w", err)
	}
	slog.Info("listening", "address", listener.Addr().String())
	readers := &liveapi.Server{Session: r, Observed: r.Observed, Attachments: r.Attachments, StateDir: r.StateDir, Rest: r.Rest}
	server.Reads = readers.Handler()
	if *shared != "" {
		if r.Proxy, err = netproxy.Start(*shared, r.Keys); err != nil {
			return err
		}
		defer r.Proxy.Close()
		if r.Files, err = sandboxclient.ListenForFiles(outer, filepath.Join(*shared, sandbox.FilesSocketName)); err != nil {
			return err
		}
		readers.Files = r.Files
		if r.Sandbox, err = sandboxclient.Listen(outer, filepath.Join(*shared, sandbox.SocketName)); err != nil {
			return err
		}
		if err := sandboxclient.Install(*shared); err != nil {
			return err
		}
	}
	work := job(r.Run)
	if *pack {
		server.Desired = nil
		server.Reads, work = packing(r)
	} else if *restore {
		server.Reads, work = restoring(r, server.Reads)
	}
	if to, message, knocks := strings.Cut(os.Getenv(link.KnockVariable), " "); knocks {
		if err := linkserver.SendKnock(ctx, listener.Addr(), to, message); err != nil {
			slog.Info("the manager will learn of this pod from its status", "cause", err)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(outer, listener) })
	group.Go(func() error {
		defer finish()
		return work(ctx)
	})
	return group.Wait()
}
