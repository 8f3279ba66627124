// Package snapshots removes from the bucket what deleted sessions have left there.
package snapshots

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const sessionsCRD = "agentsessions.parley.dev"

// Installation identifies this installation of Parley by the UID of the sessions' CRD. That differs between clusters, and
// changes when a reinstall or a restore changes the UID of every session.
// The reader must be uncached, because the manager may get that CRD but not list or watch it.
func Installation(ctx context.Context, live client.Reader) (types.UID, error) {
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	if err := live.Get(ctx, client.ObjectKey{Name: sessionsCRD}, crd); err != nil {
		return "", fmt.Errorf("reading the CRD %s: %w", sessionsCRD, err)
	}
	if crd.DeletionTimestamp != nil {
		return "", fmt.Errorf("the CRD %s is being deleted", sessionsCRD)
	}
	return crd.UID, nil
}
