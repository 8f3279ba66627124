package localcluster

import "context"

// Triggers is a replica of the trigger program. It has the rights that the manifests give it, and no others.
type Triggers struct {
	Program
	// URL is where it takes deliveries.
	URL string
}

func (c *Cluster) startTriggers(ctx context.Context) error {
	if err := c.writeKubeconfig(ctx, "triggers"); err != nil {
		return err
	}
	c.Triggers = c.newTriggers("-leader-elect=false")
	c.running.Go(func() { c.Triggers.keep(ctx) })
	return nil
}

// TriggersReplica starts a further trigger program. The cluster's own takes no lease, so a test keeps that to other
// namespaces. stop ends the replica as a kubelet would.
func (c *Cluster) TriggersReplica(ctx context.Context, flags ...string) (_ *Triggers, stop func()) {
	replica := c.newTriggers(flags...)
	return replica, replica.start(ctx)
}

func (c *Cluster) newTriggers(flags ...string) *Triggers {
	listen, metrics := c.newAddress(), c.newAddress()
	t := &Triggers{URL: "http://" + listen}
	t.configure(c, "triggers", metrics, append([]string{"-listen=" + listen, "-external-url=" + t.URL}, flags...))
	return t
}
