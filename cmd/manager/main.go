// Command manager reconciles AgentSessions into runner pods.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"
	_ "time/tzdata" // the image has no files of time zones, which budgets need

	ctrl "sigs.k8s.io/controller-runtime"

	"parley.dev/parley/controllers"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/operator"
	"parley.dev/parley/internal/version"
)

func main() { operator.Main("the manager", run) }

func run() error {
	var options controllers.Options
	flag.StringVar(&options.RunnerImage, "runner-image", "", "the `image` of the runner, and the default of the sandbox (required)")
	options.AddFlags(flag.CommandLine, ":8080")
	flag.StringVar(&options.LiveAddress, "live-address", ":8443", "the `address` of the live API, or 0 for none")
	flag.BoolVar(&options.TraceContent, "trace-content", false,
		"put prompts, answers and the text of tool calls into spans; OTEL_EXPORTER_OTLP_ENDPOINT turns tracing on")
	flag.Func("knock-address", "this process's own UDP `IP:port`, at which a new runner announces its address (default none: "+
		"a start waits for the kubelet)", func(text string) error {
		host, port, err := net.SplitHostPort(text)
		if err == nil {
			options.Knock, err = netip.ParseAddrPort(net.JoinHostPort(host, port))
		}
		if err == nil && (options.Knock.Addr().IsUnspecified() || options.Knock.Port() == 0) {
			return errors.New("runners are told this address, so it must be one that they can reach, such as the pod's IP and 7444")
		}
		return err
	})
	flag.BoolVar(&options.HostNetwork, "host-network", false,
		"the manager is on its node's network, so a session's NetworkPolicy must admit any address to the runner's port")
	flag.BoolVar(&options.OpenShift, "openshift", false, "the cluster's DNS is OpenShift's, which a session's NetworkPolicy must allow")
	flag.IntVar(&options.Workers, "workers", 16, "how many sessions to reconcile at once, from 1 to 1024")
	flag.IntVar(&options.Usage.Days, "usage-days", 400, "how many `days` an AgentUsage is kept, from 33 to 3660")
	flag.IntVar(&options.Usage.Records, "usage-records", 10_000,
		"how many AgentUsages a namespace keeps, from 1 to 1000000; those of the last 33 days are kept all the same")
	snapshotURL := flag.String("snapshot-url", "", "the `URL` of the bucket in which sleeping sessions hibernate: "+
		"s3://BUCKET, gs://BUCKET or azblob://CONTAINER (default none: they keep their volumes)")
	flag.DurationVar(&options.SnapshotGrace, "snapshot-grace", 7*24*time.Hour,
		"how long the bucket keeps the snapshot of a deleted session, from 1s to 87600h")
	if done, err := operator.ParseFlags(); done {
		return err
	}
	switch {
	case options.RunnerImage == "":
		return errors.New("-runner-image is required")
	case options.Workers < 1 || options.Workers > 1024:
		return errors.New("-workers must be from 1 to 1024")
	case options.Usage.Days < ledger.MinDays || options.Usage.Days > 3660:
		return fmt.Errorf("-usage-days must be from %d, which a month's budget needs, to 3660", ledger.MinDays)
	case options.Usage.Records < 1 || options.Usage.Records > 1_000_000:
		return errors.New("-usage-records must be from 1 to 1000000")
	case options.SnapshotGrace < time.Second || options.SnapshotGrace > 87600*time.Hour:
		return errors.New("-snapshot-grace must be from 1s to 87600h")
	}

	slog.Info("the manager is starting", "version", version.String(), "runnerImage", options.RunnerImage)
	ctx := ctrl.SetupSignalHandler()
	if *snapshotURL != "" {
		var err error
		if options.Bucket, err = bucket.Open(ctx, *snapshotURL); err != nil {
			return fmt.Errorf("-snapshot-url: %w", err)
		}
	}
	cluster, err := operator.Connect(ctx)
	if err != nil {
		return err
	}
	manager, err := controllers.NewManager(cluster, options)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
