// Package v1alpha1 holds the kinds of the parley.dev/v1alpha1 API. It imports no client.
//
// Every string, list and number is bounded, because a released schema can be loosened but never
// tightened.
//
// +kubebuilder:object:generate=true
// +groupName=parley.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion names this API.
	GroupVersion = schema.GroupVersion{Group: "parley.dev", Version: "v1alpha1"}

	// AddToScheme registers the kinds of this API.
	AddToScheme = schemeBuilder.AddToScheme

	schemeBuilder = runtime.NewSchemeBuilder(func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(GroupVersion, &Agent{}, &AgentList{}, &AgentSession{}, &AgentSessionList{}, &AgentMemory{}, &AgentMemoryList{})
		scheme.AddKnownTypes(GroupVersion, &AgentBudget{}, &AgentBudgetList{}, &AgentUsage{}, &AgentUsageList{})
		scheme.AddKnownTypes(GroupVersion, &AgentTrigger{}, &AgentTriggerList{}, &AgentTriggerRun{}, &AgentTriggerRunList{})
		metav1.AddToGroupVersion(scheme, GroupVersion)
		return nil
	})
)

// The labels and container names of what the manager creates for a session.
const (
	// LabelSession holds the name of the session.
	LabelSession = "parley.dev/session"
	// LabelManagedBy is ManagedByParley on every object that the manager may touch.
	LabelManagedBy = "app.kubernetes.io/managed-by"
	// ManagedByParley is the value of LabelManagedBy.
	ManagedByParley = "parley"

	// ContainerRunner holds the agent loop, the keys and the journal.
	ContainerRunner = "runner"
	// ContainerSandbox runs the model's commands.
	ContainerSandbox = "sandbox"
)
