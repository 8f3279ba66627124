// Command manager reconciles AgentSessions into runner pods.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"runtime/debug"
	"strings"
	_ "time/tzdata" // the image has no files of time zones, which budgets need

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"parley.dev/parley/controllers"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/version"
)

func main() {
	handler := slog.NewJSONHandler(os.Stderr, nil)
	slog.SetDefault(slog.New(handler))
	ctrl.SetLogger(logr.FromSlogHandler(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))
	// The heap is mostly long-lived caches, and the garbage collector's default target would double it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	if err := run(); err != nil {
		slog.Error("the manager failed", "cause", err)
		os.Exit(1)
	}
}

func run() error {
	var options controllers.Options
	flag.StringVar(&options.RunnerImage, "runner-image", "", "the `image` of the runner, and the default of the sandbox (required)")
	flag.StringVar(&options.Namespace, "manager-namespace", "parley-system", "the manager's own `namespace`, for its lease and the link's CA")
	flag.Func("namespaces", "a comma-separated `list` of the only namespaces to serve (default all)", func(list string) error {
		for namespace := range strings.SplitSeq(list, ",") {
			namespace = strings.TrimSpace(namespace)
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("%q is not the name of a namespace", namespace)
			}
			options.Namespaces = append(options.Namespaces, namespace)
		}
		return nil
	})
	flag.StringVar(&options.ProbeAddress, "probe-address", ":8081", "the `address` of /healthz and /readyz, or 0 for none")
	flag.StringVar(&options.LiveAddress, "live-address", ":8443", "the `address` of the live API, or 0 for none")
	flag.StringVar(&options.MetricsAddress, "metrics-address", ":8080", "the HTTPS `address` of /metrics, or 0 for none")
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
	flag.BoolVar(&options.LeaderElect, "leader-elect", true, "act only while holding the lease")
	flag.IntVar(&options.Workers, "workers", 16, "how many sessions to reconcile at once, from 1 to 1024")
	flag.IntVar(&options.Usage.Days, "usage-days", 400, "how many `days` an AgentUsage is kept, from 33 to 3660")
	flag.IntVar(&options.Usage.Records, "usage-records", 10_000,
		"how many AgentUsages a namespace keeps, from 1 to 1000000; those of the last 33 days are kept all the same")
	showVersion := flag.Bool("version", false, "print the version, and exit")
	flag.Parse()
	switch {
	case *showVersion:
		_, err := fmt.Println(version.String())
		return err
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case options.RunnerImage == "":
		return errors.New("-runner-image is required")
	case options.Workers < 1 || options.Workers > 1024:
		return errors.New("-workers must be from 1 to 1024")
	case options.Usage.Days < ledger.MinDays || options.Usage.Days > 3660:
		return fmt.Errorf("-usage-days must be from %d, which a month's budget needs, to 3660", ledger.MinDays)
	case options.Usage.Records < 1 || options.Usage.Records > 1_000_000:
		return errors.New("-usage-records must be from 1 to 1000000")
	}

	slog.Info("the manager is starting", "version", version.String(), "runnerImage", options.RunnerImage)
	cluster, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	ctx := ctrl.SetupSignalHandler()
	if err := controllers.AwaitAPIServer(ctx, cluster); err != nil {
		return err
	}
	manager, err := controllers.NewManager(cluster, options)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
