// Package operator has what the manager and the trigger program share as users of controller-runtime: their common flags,
// their logging, their caches, their lease, and their health and metrics endpoints.
package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/version"
)

// Main sets up logging, calls run, and exits if that fails.
func Main(name string, run func() error) {
	handler := slog.NewJSONHandler(os.Stderr, nil)
	slog.SetDefault(slog.New(handler))
	ctrl.SetLogger(logr.FromSlogHandler(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))
	// The heap is mostly long-lived caches, and the garbage collector's default target would double it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	// Near the container's limit, garbage is collected sooner. This sets nothing if there is no limit, or if GOMEMLIMIT is set.
	if _, err := memlimit.Set(memlimit.WithRatio(0.85)); err != nil {
		slog.Info("the container's memory limit is unknown", "cause", err)
	}
	if err := run(); err != nil {
		slog.Error(name+" failed", "cause", err)
		os.Exit(1)
	}
}

// ParseFlags adds -version, and parses the command line. If done is true, the program has nothing more to do.
func ParseFlags() (done bool, err error) {
	showVersion := flag.Bool("version", false, "print the version, and exit")
	flag.Parse()
	switch {
	case *showVersion:
		_, err := fmt.Println(version.String())
		return true, err
	case flag.NArg() > 0:
		return true, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	return false, nil
}

// Connect finds the cluster, and waits for its API server.
func Connect(ctx context.Context) (*rest.Config, error) {
	cluster, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	return cluster, AwaitAPIServer(ctx, cluster)
}

// Options are the settings that both programs have.
type Options struct {
	// Namespace is the program's own.
	Namespace string
	// Namespaces limits the program to these. Empty is all.
	Namespaces []string
	// ProbeAddress and MetricsAddress are 0 for none.
	ProbeAddress, MetricsAddress string
	LeaderElect                  bool
}

// AddFlags declares the options' flags.
func (o *Options) AddFlags(flags *flag.FlagSet, metricsAddress string) {
	flags.StringVar(&o.Namespace, "manager-namespace", "parley-system", "Parley's own `namespace`, for this program's lease and its Secret")
	flags.Func("namespaces", "a comma-separated `list` of the only namespaces to serve (default all)", func(list string) error {
		for namespace := range strings.SplitSeq(list, ",") {
			namespace = strings.TrimSpace(namespace)
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("%q is not the name of a namespace", namespace)
			}
			o.Namespaces = append(o.Namespaces, namespace)
		}
		return nil
	})
	flags.StringVar(&o.ProbeAddress, "probe-address", ":8081", "the `address` of /healthz and /readyz, or 0 for none")
	flags.StringVar(&o.MetricsAddress, "metrics-address", metricsAddress, "the HTTPS `address` of /metrics, or 0 for none")
	flags.BoolVar(&o.LeaderElect, "leader-elect", true, "act only while holding the lease")
}

// Program is what differs between the programs.
type Program struct {
	// Lease is the name of the lease.
	Lease string
	// Caches narrows what is cached of some kinds.
	Caches map[client.Object]cache.ByObject
	// Slim, if set, drops from a cached object what the program never reads.
	Slim func(object any)
	// NewCache, if set, makes the cache that the program's client reads from.
	NewCache cache.NewCacheFunc
	// MetricsTLS sets the certificate of the metrics. Without it, that is self-signed.
	MetricsTLS []func(*tls.Config)
}

// NewScheme returns the kinds that the programs work with.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1alpha1.AddToScheme)
	return scheme, builder.AddToScheme(scheme)
}

// NewManager returns a controller-runtime manager that has no controllers yet.
func NewManager(cluster *rest.Config, options Options, program Program) (ctrl.Manager, error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, fmt.Errorf("building the scheme: %w", err)
	}
	manager, err := ctrl.NewManager(cluster, ctrl.Options{
		Scheme: scheme,
		Cache:  cacheOptions(options.Namespaces, program), NewCache: program.NewCache,
		// Only callers whom the API server authorizes get the metrics, which name every namespace's Agents, triggers and spend.
		Metrics: server.Options{
			BindAddress: options.MetricsAddress, SecureServing: true, TLSOpts: program.MetricsTLS,
			FilterProvider: filters.WithAuthenticationAndAuthorization,
		},
		HealthProbeBindAddress:        options.ProbeAddress,
		LeaderElection:                options.LeaderElect,
		LeaderElectionID:              program.Lease,
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
		Controller:                    config.Controller{ReconciliationTimeout: time.Minute},
	})
	if err != nil {
		return nil, fmt.Errorf("creating the manager: %w", err)
	}
	return manager, errors.Join(
		manager.AddHealthzCheck("ping", healthz.Ping), manager.AddReadyzCheck("caches", cachesSynced(manager.GetCache())))
}

func cachesSynced(caches cache.Cache) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !caches.WaitForCacheSync(ctx) {
			return errors.New("the caches have not synced")
		}
		return nil
	}
}
