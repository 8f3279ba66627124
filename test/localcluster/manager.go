package localcluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Program is the process of the manager or the trigger program. It has the rights that the manifests give it, and no others.
type Program struct {
	process
	// Metrics is the URL of its metrics, which take a token.
	Metrics string
	extra   atomic.Pointer[extra]
}

// extra is what a program starts with besides the usual.
type extra struct{ env, flags []string }

// Kill kills the program, which starts again at once. It reports whether the program was running.
func (m *Program) Kill() bool { return m.kill() }

// Restart kills the program, which from then on starts with these flags added to the usual ones.
func (m *Program) Restart(flags ...string) { m.RestartIn(nil, flags...) }

// RestartIn is Restart with an environment.
func (m *Program) RestartIn(env []string, flags ...string) {
	m.extra.Store(&extra{env, flags})
	for !m.kill() {
		time.Sleep(firstBackoff)
	}
}

// PID returns the id of the program's process, or 0 while there is none.
func (m *Program) PID() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running == nil {
		return 0
	}
	return m.running.Pid
}

// Log returns all that the program has logged.
func (m *Program) Log() (string, error) {
	data, err := os.ReadFile(m.log)
	return string(data), err
}

// start keeps the program running until stop is called, which ends it as a kubelet would.
func (m *Program) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { m.keep(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (m *Program) configure(c *Cluster, name, metrics string, flags []string) {
	m.Metrics = "https://" + metrics + "/metrics"
	m.process = process{env: []string{}, log: filepath.Join(c.dir, name+".log"), grace: 10 * time.Second, changed: func() {}}
	m.extra.Store(&extra{})
	usual := []string{
		c.program("parley-" + name), "-kubeconfig=" + filepath.Join(c.dir, name+".kubeconfig"), "-probe-address=0", "-metrics-address=" + metrics,
	}
	m.command = func() []string {
		extra := m.extra.Load()
		m.env = append([]string{}, extra.env...)
		return slices.Concat(usual, flags, extra.flags)
	}
}

// newAddress uses the live API's port, which is this cluster's alone on every address of loopback.
func (c *Cluster) newAddress() string {
	_, port, _ := net.SplitHostPort(c.LiveAddress)
	return fmt.Sprintf("127.0.0.%d:%s", 1+c.addresses.Add(1), port)
}

// writeKubeconfig gives a program the token of its ServiceAccount.
func (c *Cluster) writeKubeconfig(ctx context.Context, name string) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "parley-system", Name: "parley-" + name}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenSeconds))}}
	if err := c.client.SubResource("token").Create(ctx, account, token); err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return err
	}
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	}
	return clientcmd.WriteToFile(*config, filepath.Join(c.dir, name+".kubeconfig"))
}

func (c *Cluster) startManager(ctx context.Context, options Options) error {
	if err := c.writeKubeconfig(ctx, "manager"); err != nil {
		return err
	}
	// With a lease, each killed manager would hold up the next for 15 s.
	c.Manager = c.newManager("-leader-elect=false", "-live-address="+c.LiveAddress, "-knock-address="+c.LiveAddress)
	c.Manager.extra.Store(&extra{options.ManagerEnv, options.ManagerFlags})
	c.running.Go(func() { c.Manager.keep(ctx) })
	return nil
}

// Replica starts a further manager, which acts only while it holds the lease and serves no live API. The
// cluster's own takes no lease, so a test keeps that to other namespaces. stop ends it as a kubelet would.
func (c *Cluster) Replica(ctx context.Context) (_ *Program, stop func()) {
	m := c.newManager("-live-address=0")
	return m, m.start(ctx)
}

func (c *Cluster) newManager(flags ...string) *Program {
	m := &Program{}
	m.configure(c, "manager", c.newAddress(), append([]string{"-runner-image=local"}, flags...))
	return m
}
