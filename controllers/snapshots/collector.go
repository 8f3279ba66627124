package snapshots

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
)

const (
	sweepEvery = time.Hour
	// firstSweep leaves the API server to the sessions while a manager starts.
	firstSweep = 10 * time.Minute
	pageSize   = 100
	// maxFailures ends a namespace's sweep in an outage, and lets it pass over a folder that cannot be deleted.
	maxFailures = 10
)

// Collector sweeps the bucket. It marks a folder that no session uses, and removes one whose mark has lasted for Grace.
// Any sweep that finds the folder in use removes the mark, so one wrong answer from the cluster deletes nothing.
type Collector struct {
	Bucket *bucket.Bucket
	// Live reads past the cache.
	Live client.Reader
	// Namespaces are those that the manager serves. Empty is all.
	Namespaces []string
	Grace      time.Duration
	// Swept is told how each sweep went.
	Swept func(collected int, err error)

	// notBefore spares the requests for a folder that cannot be due yet.
	notBefore map[bucket.Folder]time.Time
}

// Start sweeps until the context ends.
func (c *Collector) Start(ctx context.Context) error {
	for pause := firstSweep; ; pause = sweepEvery {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(pause, c.Grace/2)):
		}
		collected, err := c.sweep(ctx, time.Now())
		if ctx.Err() != nil {
			continue
		}
		if c.Swept(collected, err); err != nil {
			log.FromContext(ctx).Error(err, "collecting the snapshots of deleted sessions")
		}
	}
}

// pass is the state of one sweep.
type pass struct {
	*Collector
	now          time.Time
	installation types.UID
	waiting      map[bucket.Folder]time.Time
	collected    int
}

func (c *Collector) sweep(ctx context.Context, now time.Time) (collected int, err error) {
	p := pass{Collector: c, now: now, waiting: map[bucket.Folder]time.Time{}}
	if p.installation, err = Installation(ctx, c.Live); err != nil {
		return 0, err
	}
	namespaces := c.Namespaces
	if len(namespaces) == 0 {
		if namespaces, err = c.Bucket.Namespaces(ctx); err != nil {
			return 0, err
		}
	}
	for _, namespace := range namespaces {
		err = errors.Join(err, p.sweepNamespace(ctx, namespace))
	}
	c.notBefore = p.waiting
	return p.collected, err
}

func (p *pass) sweepNamespace(ctx context.Context, namespace string) error {
	// The bucket is listed first, so that the cluster's list is newer than every folder.
	folders, err := p.Bucket.Folders(ctx, namespace)
	if err != nil || len(folders) == 0 {
		return err
	}
	used, asked, err := p.foldersInUse(ctx, namespace)
	if err != nil {
		return err
	}
	var failures []error
	for uid, marked := range folders {
		var err error
		switch folder := (bucket.Folder{Namespace: namespace, Session: uid}); {
		case used.Has(uid) && marked:
			// It may be another installation's mark, which then does not collect what a session here still needs.
			err = p.Bucket.Unmark(ctx, folder)
		case used.Has(uid):
		case p.now.Before(p.notBefore[folder]):
			p.waiting[folder] = p.notBefore[folder]
		default:
			err = p.sweepUnused(ctx, folder, marked, asked)
		}
		if err != nil {
			if failures = append(failures, err); len(failures) == maxFailures {
				break
			}
		}
	}
	return errors.Join(failures...)
}

// adoption is a session's existingSnapshot, with an owner whose snapshots it may have.
type adoption struct {
	snapshot types.UID
	owner    string
}

func (p *pass) foldersInUse(ctx context.Context, namespace string) (used sets.Set[types.UID], asked sets.Set[adoption], err error) {
	used, asked = sets.New[types.UID](), sets.New[adoption]()
	for next := ""; ; {
		var page v1alpha1.AgentSessionList
		if err := p.Live.List(ctx, &page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, nil, fmt.Errorf("listing the sessions of %s: %w", namespace, err)
		}
		for i := range page.Items {
			session := &page.Items[i]
			used.Insert(session.UID)
			if existing := session.Spec.Storage.ExistingSnapshot; existing != "" {
				asked.Insert(adoption{existing, ""}, adoption{existing, session.Spec.Owner})
			}
			if snapshot := session.Status.Snapshot(); snapshot != nil {
				used.Insert(snapshot.Session)
			}
		}
		if next = page.Continue; next == "" {
			return used, asked, nil
		}
	}
}

func (p *pass) sweepUnused(ctx context.Context, folder bucket.Folder, marked bool, asked sets.Set[adoption]) error {
	record, err := p.Bucket.Record(ctx, folder)
	switch {
	case errors.Is(err, bucket.ErrMissing) && marked:
		// Somebody has removed the folder by hand.
		return p.Bucket.Unmark(ctx, folder)
	case unreadable(err), err == nil && (record.Retain || record.Installation != p.installation):
		p.waiting[folder] = p.now.Add(p.Grace)
		return nil
	case err != nil:
		return err
	}
	gone, err := p.gone(ctx, folder.Namespace, record)
	switch needed := !gone || asked.Has(adoption{folder.Session, record.Owner}); {
	case err != nil, needed && !marked:
		return err
	case needed:
		return p.Bucket.Unmark(ctx, folder)
	}
	// The mark is read last, because an adoption removes it.
	mark, err := p.Bucket.Mark(ctx, folder)
	if unreadable(err) || err == nil && mark.Installation != p.installation {
		mark = &bucket.Mark{Installation: p.installation, Since: p.now.UTC()}
		err = p.Bucket.PutMark(ctx, folder, *mark)
	}
	if err != nil {
		return err
	}
	if due := mark.Since.Add(p.Grace); p.now.Before(due) {
		p.waiting[folder] = due
		return nil
	}
	if err := p.Bucket.Purge(ctx, folder); err != nil {
		return err
	}
	p.collected++
	log.FromContext(ctx).Info("collected a snapshot", "namespace", folder.Namespace, "name", record.Name, "uid", folder.Session)
	return nil
}

// gone asks for a session by its name, which does not depend on a list. One with another UID may have come from a backup,
// unless it could not adopt the snapshot.
func (p *pass) gone(ctx context.Context, namespace string, record *bucket.Record) (bool, error) {
	var namesake v1alpha1.AgentSession
	switch err := p.Live.Get(ctx, types.NamespacedName{Namespace: namespace, Name: record.Name}, &namesake); {
	case err == nil:
		return record.Owner != "" && namesake.Spec.Owner != record.Owner, nil
	case client.IgnoreNotFound(err) != nil:
		return false, err
	}
	// Every session is also not found once its CRD has been removed.
	installation, err := Installation(ctx, p.Live)
	return installation == p.installation, err
}

func unreadable(err error) bool {
	return errors.Is(err, bucket.ErrMissing) || errors.Is(err, bucket.ErrDamaged) || errors.Is(err, bucket.ErrTooNew)
}
