// Package dialer is the manager's end of the link: one goroutine for each pod, so that Reconcile
// never waits on a runner.
package dialer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/manager/authority"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/link"
)

const (
	firstRedial = 10 * time.Millisecond
	maxRedial   = time.Second
	// maxReportBytes allows 8 MiB for the turns, 8 MiB for a backlog of measures, and 8 MiB for a full outbox of memory
	// replacements, in which JSON escaping may turn one byte into six.
	maxReportBytes = 32 << 20
	// idleMeasures is how many already counted measures a report may repeat before the runner is told to drop them.
	idleMeasures = 128
)

// Target is the runner that a link must reach.
type Target struct {
	PodUID  types.UID
	Address string
	// AllowUnconfined lets a runner that cannot confine its sandbox have a binding with the default network mode.
	AllowUnconfined bool
}

// Credited returns the features that a runner is treated as having, given those that it has.
func (t Target) Credited(features link.Features) link.Features {
	features.Confinement = features.Confinement || t.AllowUnconfined
	return features
}

// State is what is known of one link.
type State struct {
	// Observed is the runner's last report on the present connection, or nil.
	Observed *link.Observed
	// Features are those of the runner that answered last.
	Features link.Features
	// Current is true when that report answers the latest desired state.
	Current bool
	// Since is when Current last became false.
	Since time.Time
	// Err is why the last connection failed.
	Err error
}

// Dialer keeps a link to each session's runner.
type Dialer struct {
	Authority *latest.Value[*authority.Authority]
	// Review returns the UID of the pod that a token was issued to.
	Review func(ctx context.Context, token string) (types.UID, error)
	// Changed is called when a session's State has changed.
	Changed func(session types.NamespacedName)

	mu    sync.Mutex
	links map[types.NamespacedName]*connection
}

type connection struct {
	target  Target
	desired latest.Value[*link.Desired]
	stop    context.CancelFunc

	// Dialer.mu guards the rest.
	latest *link.Desired
	state  State
	frozen bool
	// lastReport outlasts its connection. stoppedAt is zero until the session is deleted.
	lastReport *link.Observed
	stoppedAt  time.Time
}

// Ask opens a link to the target if there is none, sends the desired state if that has changed, and returns at once.
func (d *Dialer) Ask(ctx context.Context, session types.NamespacedName, target Target, desired *link.Desired) State {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.links[session]
	if c != nil && c.target != target {
		c.stop()
		c = nil
	}
	if c == nil {
		c = &connection{target: target, state: State{Since: time.Now()}}
		ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		if d.links == nil {
			d.links = map[types.NamespacedName]*connection{}
		}
		d.links[session] = c
		go d.keep(ctx, session, c)
	}
	if c.frozen {
		return State{Observed: c.state.Observed, Features: c.state.Features, Since: time.Now()}
	}
	next := *desired
	next.Namespace, next.Name = session.Namespace, session.Name
	if c.latest != nil {
		next.Serial = c.latest.Serial
	}
	last := c.latest
	c.latest = &next
	switch {
	case last == nil || last.Stamp != next.Stamp || last.Leaving != next.Leaving || last.Needs() != next.Needs():
		next.Serial = rand.Int64()
		c.send()
		c.observe(c.state.Observed)
	case !reflect.DeepEqual(last.Memory, next.Memory), !reflect.DeepEqual(last.Budgets, next.Budgets),
		last.JournalSeq != next.JournalSeq && c.measures() > idleMeasures:
		// This update needs no acknowledgement. If it did, a memory that other sessions keep writing to would keep this
		// session's report from ever being current.
		c.send()
	}
	return c.state
}

// Last returns the latest report from a session's pod, or nil.
func (d *Dialer) Last(session types.NamespacedName, pod types.UID) *link.Observed {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.links[session]; c != nil && c.target.PodUID == pod {
		return c.state.Observed
	}
	return nil
}

// Freeze stops sending to a session's pod. It is called after the pod is deleted, which the cache shows only later.
func (d *Dialer) Freeze(session types.NamespacedName) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.links[session]; c != nil {
		c.frozen = true
	}
}

// Drop ends a session's link, if it has one.
func (d *Dialer) Drop(session types.NamespacedName) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.links[session]; c != nil {
		c.stop()
		delete(d.links, session)
	}
}

// Start waits for the context, and then ends every link.
func (d *Dialer) Start(ctx context.Context) error {
	<-ctx.Done()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.links {
		c.stop()
	}
	return nil
}

// send withholds what the runner would ignore.
func (c *connection) send() { c.desired.Set(c.target.Credited(c.state.Features).Restrict(c.latest)) }

func (c *connection) measures() int {
	if observed := c.state.Observed; observed != nil && observed.Journal != nil {
		return len(observed.Journal.Measures)
	}
	return 0
}

func (c *connection) observe(observed *link.Observed) {
	current := observed != nil && observed.Stamp == c.latest.Stamp
	if c.state.Current && !current {
		c.state.Since = time.Now()
	}
	c.state.Observed, c.state.Current = observed, current
}

func (d *Dialer) keep(ctx context.Context, session types.NamespacedName, c *connection) {
	for wait := firstRedial; ctx.Err() == nil; wait = min(wait*3/2, maxRedial) {
		reported := false
		err := d.connect(ctx, c, func(observed *link.Observed) {
			reported = true
			d.mu.Lock()
			c.observe(observed)
			c.lastReport, c.state.Err = observed, nil
			d.mu.Unlock()
			d.Changed(session)
		})
		d.mu.Lock()
		c.observe(nil)
		c.state.Err = err
		d.mu.Unlock()
		if reported && ctx.Err() == nil {
			wait = firstRedial
			d.Changed(session)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func (d *Dialer) connect(ctx context.Context, c *connection, receive func(*link.Observed)) error {
	conn, err := d.authenticate(ctx, c.target, link.Protocol)
	if err != nil {
		return err
	}
	// If the runner has restarted, it must check its journal against the latest known length.
	d.mu.Lock()
	c.state.Features = conn.features
	c.send()
	d.mu.Unlock()
	return frame.Exchange(ctx, conn, conn.reader, &c.desired, receive)
}

// runnerConn is a connection whose Hello has been read and reviewed.
type runnerConn struct {
	net.Conn
	reader   frame.Reader
	features link.Features
}

func (d *Dialer) authenticate(ctx context.Context, target Target, protocol string) (*runnerConn, error) {
	ctx, cancel := context.WithTimeout(ctx, link.HandshakeTimeout)
	defer cancel()
	current, _ := d.Authority.Get()
	if current == nil {
		return nil, errors.New("the manager has no certificate yet")
	}
	dialer := tls.Dialer{
		// A node that dies closes no connection. Go's default probes would take 150 s to notice, and these take 19.
		NetDialer: &net.Dialer{
			Timeout:         2 * time.Second,
			KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 3 * time.Second, Count: 3},
		},
		Config: &tls.Config{
			// The runner authenticates with its token. Nobody can relay that from the real runner, which sends it only
			// after a handshake that is made with the manager's own key.
			InsecureSkipVerify: true,
			Certificates:       []tls.Certificate{current.Client}, MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
			VerifyConnection: link.CheckProtocol,
		},
	}
	conn, err := dialer.DialContext(ctx, "tcp", target.Address)
	if err != nil {
		return nil, err
	}
	// Every return except the last closes the connection, through cancel.
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	reader := frame.NewReader(conn, maxReportBytes)
	hello, err := frame.Read[link.Hello](reader)
	if err != nil {
		return nil, fmt.Errorf("waiting for the runner's token: %w", cmp.Or(ctx.Err(), err))
	}
	uid, err := d.Review(ctx, hello.Token)
	if err != nil {
		return nil, fmt.Errorf("reviewing the runner's token: %w", err)
	}
	if uid != target.PodUID {
		return nil, fmt.Errorf("the token at %s belongs to another pod", target.Address)
	}
	keep()
	return &runnerConn{Conn: conn, reader: reader, features: hello.Features}, nil
}
