package metrics

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"parley.dev/parley/api/v1alpha1"
)

func agentGauge(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, slices.Concat(agentLabels, more), nil)
}

var (
	leader = prometheus.NewDesc("parley_leader",
		"1 in the replica that runs the sessions and reports their gauges, and 0 in the others.", nil, nil)
	sessions  = agentGauge("parley_sessions", "Sessions.", "phase")
	awake     = agentGauge("parley_sessions_awake", "Sessions that have a pod.")
	stalled   = agentGauge("parley_sessions_stalled", "Sessions that wait for someone to fix a problem.", "reason")
	breakers  = agentGauge("parley_breakers_open", "Sessions, other than closed ones, whose breaker is open.")
	approvals = agentGauge("parley_approvals_waiting", "Tool calls that wait for a decision.")
	poolSize  = agentGauge("parley_warm_pool_size", "The desired number of pods in a warm pool.")
	poolReady = agentGauge("parley_warm_pool_ready", "Pods of a warm pool that a new session could take.")

	hibernating   = agentGauge("parley_sessions_hibernating", "Sessions that are in the bucket, or on their way there or back.", "state")
	keepingClaim  = agentGauge("parley_sessions_keeping_claim", "Sessions that are due to hibernate and still have their claim.", "reason")
	snapshotBytes = agentGauge("parley_snapshot_bytes", "The size in the bucket of the snapshots that hold sessions.")

	gauges = []*prometheus.Desc{
		leader, sessions, awake, stalled, breakers, approvals, poolSize, poolReady, hibernating, keepingClaim, snapshotBytes,
	}
	// detailed are the gauges that have a third label.
	detailed = []*prometheus.Desc{sessions, stalled, hibernating, keepingClaim}

	phases = []v1alpha1.SessionPhase{
		v1alpha1.SessionPending, v1alpha1.SessionRunning, v1alpha1.SessionAwaitingApproval, v1alpha1.SessionAwaitingCaller,
		v1alpha1.SessionIdle, v1alpha1.SessionSuspended, v1alpha1.SessionClosed,
	}
)

// tally is one series of a gauge. Its detail is the value of the third label, if it has one.
type tally struct {
	gauge  *prometheus.Desc
	agent  types.NamespacedName
	detail string
}

// census counts sessions as they change, so that a scrape costs the same however many there are.
type census struct {
	mu     sync.Mutex
	counts map[tally]int
	// complete is true once every session has been counted.
	complete bool
}

func (c *census) watch(ctx context.Context, informers cache.Informers) error {
	informer, err := informers.GetInformer(ctx, &v1alpha1.AgentSession{})
	if err != nil {
		return fmt.Errorf("watching sessions for their gauges: %w", err)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(session any) { c.replace(nil, session) },
		UpdateFunc: c.replace,
		DeleteFunc: func(session any) {
			if missed, ok := session.(toolscache.DeletedFinalStateUnknown); ok {
				session = missed.Obj
			}
			c.replace(session, nil)
		},
	})
	if err != nil {
		return fmt.Errorf("watching sessions for their gauges: %w", err)
	}
	synced := toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.complete = synced
	return nil
}

// replace updates the counts for an informer's old and new object, either of which may be nil.
func (c *census) replace(before, after any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if session, ok := before.(*v1alpha1.AgentSession); ok {
		c.add(session, -1)
	}
	if session, ok := after.(*v1alpha1.AgentSession); ok {
		c.add(session, 1)
	}
}

func (c *census) add(session *v1alpha1.AgentSession, sign int) {
	add := func(gauge *prometheus.Desc, detail string, n int) {
		key := tally{gauge, types.NamespacedName{Namespace: session.Namespace, Name: AgentOf(session)}, detail}
		c.counts[key] += sign * n
		if c.counts[key] == 0 {
			delete(c.counts, key)
		}
	}
	status := &session.Status
	add(sessions, string(cmp.Or(status.Phase, v1alpha1.SessionPending)), 1)
	add(approvals, "", len(status.PendingApprovals))
	if status.PodName != "" {
		add(awake, "", 1)
	}
	if stall := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled); stall != nil && stall.Status == metav1.ConditionTrue {
		add(stalled, stall.Reason, 1)
	}
	if status.Breaker != nil && status.Breaker.State == v1alpha1.BreakerOpen && status.Phase != v1alpha1.SessionClosed {
		add(breakers, "", 1)
	}
	if state := status.HibernationState(); state != "" {
		add(hibernating, string(state), 1)
	}
	if snapshot := status.Snapshot(); snapshot != nil {
		add(snapshotBytes, "", int(snapshot.Bytes))
	}
	if due := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHibernated); due != nil && due.Status == metav1.ConditionFalse {
		add(keepingClaim, due.Reason, 1)
	}
}

func (c *census) collect(out chan<- prometheus.Metric, agents []v1alpha1.Agent) {
	counts := c.read(agents)
	if counts == nil {
		out <- prometheus.MustNewConstMetric(leader, prometheus.GaugeValue, 0)
		return
	}
	out <- prometheus.MustNewConstMetric(leader, prometheus.GaugeValue, 1)
	for key, n := range counts {
		values := []string{key.agent.Namespace, key.agent.Name}
		if slices.Contains(detailed, key.gauge) {
			values = append(values, key.detail)
		}
		out <- prometheus.MustNewConstMetric(key.gauge, prometheus.GaugeValue, float64(n), values...)
	}
}

// read returns every series, or nil in a replica that keeps no census.
func (c *census) read(agents []v1alpha1.Agent) map[tally]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.complete {
		return nil
	}
	counts := map[tally]int{}
	for i := range agents {
		agent := &agents[i]
		name := types.NamespacedName{Namespace: agent.Namespace, Name: agent.Name}
		for _, phase := range phases {
			counts[tally{sessions, name, string(phase)}] = 0
		}
		for _, gauge := range []*prometheus.Desc{awake, breakers, approvals, snapshotBytes} {
			counts[tally{gauge, name, ""}] = 0
		}
		counts[tally{hibernating, name, string(v1alpha1.HibernationHibernated)}] = 0
		counts[tally{keepingClaim, name, v1alpha1.ReasonSaveFailed}] = 0
		counts[tally{keepingClaim, name, v1alpha1.ReasonBucketUnavailable}] = 0
		if size := agent.Spec.WarmPool.Size; size > 0 {
			counts[tally{poolSize, name, ""}] = int(size)
			counts[tally{poolReady, name, ""}] = int(cmp.Or(agent.Status.WarmPool, &v1alpha1.WarmPoolStatus{}).Ready)
		}
	}
	for key, n := range c.counts {
		// Missing Agents share one series, because each session could name a different one and so add a series.
		if _, exists := counts[tally{awake, key.agent, ""}]; !exists {
			key.agent.Name = ""
		}
		counts[key] += n
	}
	return counts
}
