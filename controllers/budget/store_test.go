package budget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

var errInjected = errors.New("the API server did not answer")

// store is an API server with one budget and the ledger. A write may fail before or after it takes effect.
type store struct {
	client.Client
	w       *world
	budget  *v1alpha1.AgentBudget
	records map[string]*v1alpha1.AgentUsage
	// version counts the writes, and reads the reads of single records.
	version, reads int
	// writtenAt is when the present manager last wrote each record.
	writtenAt map[string]time.Time
}

func (s *store) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if budget, ok := into.(*v1alpha1.AgentBudget); ok {
		s.budget.DeepCopyInto(budget)
		return nil
	}
	s.reads++
	record := s.records[key.Name]
	if record == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	record.DeepCopyInto(into.(*v1alpha1.AgentUsage))
	return nil
}

func (s *store) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch list := into.(type) {
	case *v1alpha1.AgentBudgetList:
		list.Items = []v1alpha1.AgentBudget{*s.budget}
	case *v1alpha1.AgentUsageList:
		for _, record := range s.records {
			if new(client.ListOptions).ApplyOptions(options).LabelSelector.Matches(labels.Set(record.Labels)) {
				list.Items = append(list.Items, *record.DeepCopy())
			}
		}
	}
	return nil
}

func (s *store) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	return s.Update(ctx, object)
}

func (s *store) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	budget, isBudget := object.(*v1alpha1.AgentBudget)
	if isBudget && budget.ResourceVersion != s.budget.ResourceVersion {
		return apierrors.NewConflict(schema.GroupResource{}, budget.Name, nil)
	}
	if s.w.faultOnceIn(10) {
		return errInjected
	}
	s.version++
	object.SetResourceVersion(fmt.Sprint(s.version))
	if isBudget {
		s.budget = budget.DeepCopy()
	} else {
		require.GreaterOrEqual(s.w.t, s.w.now.Sub(s.writtenAt[object.GetName()]), 10*time.Second, "a record was written again too soon")
		s.records[object.GetName()], s.writtenAt[object.GetName()] = object.(*v1alpha1.AgentUsage).DeepCopy(), s.w.now
	}
	if s.w.faultOnceIn(10) {
		return errInjected
	}
	return nil
}

func (s *store) Status() client.SubResourceWriter { return statusWriter{store: s} }

type statusWriter struct {
	client.SubResourceWriter
	store *store
}

func (s statusWriter) Update(ctx context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.store.Update(ctx, object)
}
