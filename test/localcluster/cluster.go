// Package localcluster runs Parley with no containers: envtest's API server, the real manager, and
// each pod's containers as plain processes. It stands in for the kubelet, the scheduler, a volume
// provisioner and the garbage collector. It ignores images and resources, and isolates nothing.
package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"parley.dev/parley/internal/operator"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/unwatched"
)

// Options configures a cluster.
type Options struct {
	// AllowHostShell lets an Agent give a real model a workspace, which here is a shell on this machine.
	AllowHostShell bool
	// Resync is how often a pod's projected volumes are refreshed if the pod does not change. The default is 5s.
	Resync time.Duration
	// ManagerEnv and ManagerFlags are what the manager starts with, until a Restart.
	ManagerEnv, ManagerFlags []string
}

// Cluster is a running cluster with Parley installed.
type Cluster struct {
	// Config and Kubeconfig, a file, are an administrator's.
	Config     *rest.Config
	Kubeconfig string
	// Scripted is the scripted model. Model reaches it over HTTP, and pods at model.ClusterURL.
	Scripted model.Server
	Model    model.Remote
	Manager  *Program
	Triggers *Triggers
	// LiveAddress is where the manager serves the live API to the API server.
	LiveAddress string

	// root is the repository, and dir holds all that the cluster writes.
	root, dir string
	resync    time.Duration
	plane     *envtest.Environment
	client    client.Client
	kubelet   *kubelet
	stop      context.CancelFunc
	running   sync.WaitGroup
	addresses atomic.Int32
}

// Start builds Parley from the repository that holds the working directory, and starts a cluster.
func Start(ctx context.Context, options Options) (_ *Cluster, err error) {
	c := &Cluster{resync: cmp.Or(options.Resync, 5*time.Second)}
	if c.dir, err = os.MkdirTemp("", "parley-"); err != nil {
		return nil, err
	}
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop = stop
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()
	if err := c.build(ctx); err != nil {
		return nil, err
	}
	if err := c.startControlPlane(); err != nil {
		return nil, fmt.Errorf("starting the control plane: %w", err)
	}
	if err := c.install(ctx, options); err != nil {
		return nil, fmt.Errorf("installing Parley: %w", err)
	}
	if err := c.serveModel(lifetime); err != nil {
		return nil, fmt.Errorf("starting the scripted model: %w", err)
	}
	if err := c.startNode(lifetime); err != nil {
		return nil, fmt.Errorf("starting the node: %w", err)
	}
	if err := c.startManager(lifetime, options); err != nil {
		return nil, fmt.Errorf("starting the manager: %w", err)
	}
	if err := c.startTriggers(lifetime); err != nil {
		return nil, fmt.Errorf("starting the trigger program: %w", err)
	}
	return c, c.AwaitLiveAPI(ctx)
}

// Stop ends every process of the cluster, and removes its files.
func (c *Cluster) Stop() (err error) {
	c.stop()
	c.running.Wait()
	if c.Config != nil {
		err = c.plane.Stop()
	}
	return errors.Join(err, removeAll(c.dir))
}

// EtcdURL is where etcd serves its clients, with no authentication.
func (c *Cluster) EtcdURL() string { return c.plane.ControlPlane.Etcd.URL.String() }

// Kubectl is the path of the kubectl that goes with the cluster.
func (c *Cluster) Kubectl() string { return c.bin("tools", "kubectl") }

func (c *Cluster) bin(path ...string) string {
	return filepath.Join(c.root, "bin", filepath.Join(path...))
}

// program is the cluster's own copy of one of Parley's programs.
func (c *Cluster) program(name string) string { return filepath.Join(c.dir, "bin", name) }

// build keeps the programs in bin/local, so that they are linked only when they change. Each cluster
// then takes a copy, because the next one may build while it runs.
func (c *Cluster) build(ctx context.Context) error {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("finding the repository: %w", err)
	}
	c.root = filepath.Dir(strings.TrimSpace(string(module)))
	lock, err := os.Open(c.root)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	for _, name := range []string{"manager", "triggers", "runner", "sandbox"} {
		cmd := exec.CommandContext(ctx, "go", "build", "-C", c.root, "-ldflags=-s", "-o", "bin/local/parley-"+name, "./cmd/"+name)
		if err := run(cmd); err != nil {
			return fmt.Errorf("building the %s: %w", name, err)
		}
	}
	return os.CopyFS(c.program(""), os.DirFS(c.bin("local")))
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (c *Cluster) startControlPlane() (err error) {
	if _, err := os.Stat(c.bin("tools", "kube-apiserver")); err != nil {
		return errors.New("missing: kube-apiserver and etcd. Run hack/tools.sh envtest")
	}
	c.plane = &envtest.Environment{
		BinaryAssetsDirectory: c.bin("tools"), UseExistingCluster: new(false),
		ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute,
	}
	// The default of 2 GiB leaves little room for a benchmark's 100,000 sessions.
	c.plane.ControlPlane.Etcd = &envtest.Etcd{}
	c.plane.ControlPlane.Etcd.Configure().Set("quota-backend-bytes", fmt.Sprint(8<<30))
	// A pod's token needs its service account, whose plugin envtest turns off.
	c.plane.ControlPlane.GetAPIServer().Configure().
		Disable("disable-admission-plugins").
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	// That check reads every object from etcd in one answer every few minutes, which would fall into a benchmark at random.
	c.plane.ControlPlane.GetAPIServer().Configure().Append("feature-gates", "DetectCacheInconsistency=false")
	if err := c.configureAggregation(); err != nil {
		return err
	}
	if c.Config, err = c.plane.Start(); err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Kubeconfig = filepath.Join(c.dir, "kubeconfig")
	if err := os.WriteFile(c.Kubeconfig, c.plane.KubeConfig, 0o600); err != nil {
		return err
	}
	scheme, err := operator.NewScheme()
	if err != nil {
		return err
	}
	c.client, err = client.New(c.Config, client.Options{Scheme: scheme})
	return err
}

// startNode starts what stands in for the rest of Kubernetes.
func (c *Cluster) startNode(ctx context.Context) error {
	node, err := ctrl.NewManager(c.Config, ctrl.Options{
		Scheme: c.client.Scheme(), Metrics: metrics.Options{BindAddress: "0"}, Cache: cache.Options{DefaultLabelSelector: unwatched.Selector()},
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: 4},
	})
	if err != nil {
		return err
	}
	c.kubelet = newKubelet(ctx, c)
	if err := errors.Join(c.kubelet.add(node), c.addProvisioner(node), c.addServiceAccounts(node), c.addCollector(node)); err != nil {
		return err
	}
	c.running.Go(func() {
		if err := node.Start(ctx); err != nil {
			ctrl.Log.Error(err, "the node failed")
		}
	})
	return nil
}
