// Package controllers assembles the manager: its caches, its links to runners and its controllers.
package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"parley.dev/parley/controllers/agent"
	"parley.dev/parley/controllers/budget"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/controllers/linkca"
	"parley.dev/parley/controllers/pool"
	"parley.dev/parley/controllers/session"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/controllers/snapshots"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/manager/authority"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/manager/liveapi"
	"parley.dev/parley/internal/manager/mover"
	"parley.dev/parley/internal/operator"
)

// Options configures a manager.
type Options struct {
	operator.Options
	RunnerImage string
	LiveAddress string
	// TraceContent puts the text of conversations into spans.
	TraceContent bool
	// Knock is this process's own UDP address, or zero.
	Knock netip.AddrPort
	// HostNetwork and OpenShift change the sessions' NetworkPolicies.
	HostNetwork, OpenShift bool
	Workers                int
	// Usage bounds the ledger.
	Usage ledger.Retention
	// Bucket is where sessions hibernate, or nil.
	Bucket *bucket.Bucket
	// SnapshotGrace is how long the bucket keeps the snapshot of a deleted session.
	SnapshotGrace time.Duration
}

// NewManager returns a manager that is ready to start.
func NewManager(cluster *rest.Config, options Options) (ctrl.Manager, error) {
	ca := new(latest.Value[*authority.Authority])
	useCA := func(config *tls.Config) { config.GetCertificate = authority.ServingCertificate(ca) }
	manager, err := operator.NewManager(cluster, options.Options, operator.Program{
		Lease: "parley-manager", Caches: cached(options.Namespace), Slim: slim, NewCache: newExpandingCache,
		MetricsTLS: []func(*tls.Config){useCA},
	})
	if err != nil {
		return nil, err
	}

	if err := linkca.Add(manager, types.NamespacedName{Namespace: options.Namespace, Name: linkca.SecretName}, ca); err != nil {
		return nil, fmt.Errorf("adding the link's CA: %w", err)
	}
	platform := children.Platform{
		RunnerImage: options.RunnerImage, ManagerNamespace: options.Namespace, Knock: options.Knock,
		HostNetwork: options.HostNetwork, OpenShift: options.OpenShift,
	}
	links := &dialer.Dialer{Authority: ca, Review: reviewWith(manager.GetClient())}
	pools, allocator, err := pool.New(manager, platform, ca)
	if err != nil {
		return nil, fmt.Errorf("setting up the warm pools: %w", err)
	}
	if err := agent.Add(manager, pools, links); err != nil {
		return nil, fmt.Errorf("adding the Agent controller: %w", err)
	}
	telemetry, err := addTelemetry(manager, options, links)
	if err != nil {
		return nil, err
	}
	usage, err := ledger.Add(manager, options.Namespaces, options.Usage)
	if err != nil {
		return nil, fmt.Errorf("adding the ledger: %w", err)
	}
	budgets, err := budget.Add(manager, usage)
	if err != nil {
		return nil, fmt.Errorf("adding the budget controller: %w", err)
	}
	moves := &mover.Mover{
		Bucket: options.Bucket, Pods: links.NewTransport(), Live: manager.GetAPIReader(), Meter: telemetry.Metrics,
		Installation: func(ctx context.Context) (types.UID, error) {
			return snapshots.Installation(ctx, manager.GetAPIReader())
		},
	}
	services := session.Services{
		Links: links, Mover: moves, Allocator: allocator, Ledger: usage.Ledger, Budgets: budgets, Telemetry: telemetry,
	}
	if err := session.Add(manager, platform, services, options.Workers); err != nil {
		return nil, fmt.Errorf("adding the session controller: %w", err)
	}
	if options.Bucket != nil {
		collector := &snapshots.Collector{
			Bucket: options.Bucket, Live: manager.GetAPIReader(), Namespaces: options.Namespaces, Grace: options.SnapshotGrace,
			Swept: telemetry.Metrics.Swept,
		}
		if err := manager.Add(collector); err != nil {
			return nil, fmt.Errorf("adding the collector of snapshots: %w", err)
		}
	}
	if err := addLiveAPI(manager, options, links); err != nil {
		return nil, fmt.Errorf("adding the live API: %w", err)
	}
	return manager, nil
}

func addLiveAPI(manager ctrl.Manager, options Options, links *dialer.Dialer) error {
	if options.LiveAddress == "0" {
		return nil
	}
	cluster, err := kubernetes.NewForConfigAndClient(manager.GetConfig(), manager.GetHTTPClient())
	if err != nil {
		return err
	}
	server := &liveapi.Server{
		Address: options.LiveAddress, Authority: links.Authority, Cluster: cluster, Live: manager.GetAPIReader(), Cache: manager.GetClient(),
		Writer: manager.GetClient(), Informers: manager.GetCache(), Runners: links, Wake: session.Wake(manager.GetClient()),
		Bucket: options.Bucket,
	}
	return errors.Join(manager.Add(server), manager.AddReadyzCheck("live", server.Ready))
}
