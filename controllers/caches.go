package controllers

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/linkca"
)

// cached keeps the caches to what Parley made, and to the one Secret that it may read.
func cached(ownNamespace string) map[client.Object]cache.ByObject {
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedByParley})}
	return map[client.Object]cache.ByObject{
		&corev1.Pod{}:                   ours,
		&corev1.PersistentVolumeClaim{}: ours,
		&networkingv1.NetworkPolicy{}:   ours,
		linkca.APIService():             {Field: fields.OneTermEqualSelector("metadata.name", linkca.APIServiceName)},
		&corev1.Secret{}: {
			Namespaces: map[string]cache.Config{ownNamespace: {}},
			Field:      fields.OneTermEqualSelector("metadata.name", linkca.SecretName),
		},
	}
}

// slim drops what the manager never reads, compacts what it seldom does, and shares the text that most sessions have in common.
func slim(object any) {
	switch object := object.(type) {
	case *corev1.PersistentVolumeClaim:
		object.Status = corev1.PersistentVolumeClaimStatus{Phase: object.Status.Phase}
	case *v1alpha1.AgentSession:
		if object.Status.HibernationState() == v1alpha1.HibernationHibernated {
			compact(object)
		}
		slimStatus(&object.Status)
	}
}

func slimStatus(status *v1alpha1.AgentSessionStatus) {
	status.Conditions, status.Turns = slices.Clone(status.Conditions), slices.Clone(status.Turns)
	for i := range status.Conditions {
		c := &status.Conditions[i]
		share(&c.Type, &c.Reason, &c.Message)
		share(&c.Status)
	}
	for i := range status.Turns {
		turn := &status.Turns[i]
		share(&turn.Phase)
		share(&turn.StopReason)
		share(&turn.Agent, &turn.Provider)
	}
}

func share[Text ~string](texts ...*Text) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}
