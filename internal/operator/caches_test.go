package operator

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

func TestARelistComesInPagesAndSharesWhatHasNotChanged(t *testing.T) {
	// Each page has one object. All have the same version, as two may after a restore of etcd.
	values := []string{"kept", "before"}
	source := &toolscache.ListWatch{ListFunc: func(options metav1.ListOptions) (runtime.Object, error) {
		assert.Positive(t, options.Limit)
		assert.Empty(t, options.ResourceVersion)
		page := &corev1.PodList{Items: make([]corev1.Pod, 1)}
		at := len(options.Continue)
		if at == 0 {
			page.Continue = "1"
		}
		page.Items[0].ObjectMeta = metav1.ObjectMeta{
			Name: strconv.Itoa(at), ResourceVersion: "7", ManagedFields: []metav1.ManagedFieldsEntry{{}}, Finalizers: []string{values[at]},
		}
		return page, nil
	}}
	i := cacheOptions(nil, Program{}).NewInformer(source, &corev1.Pod{}, 0, nil).(*informer)
	list := func() (pods []*corev1.Pod) {
		all, err := i.list(t.Context(), metav1.ListOptions{ResourceVersion: "7"})
		require.NoError(t, err)
		require.NoError(t, meta.EachListItem(all, func(pod runtime.Object) error {
			pods = append(pods, pod.(*corev1.Pod))
			return i.GetStore().Add(pod)
		}))
		require.Len(t, pods, 2)
		return pods
	}
	first := list()
	values[1] = "after"
	second := list()
	assert.Nil(t, second[0].ManagedFields)
	assert.Same(t, &first[0].Finalizers[0], &second[0].Finalizers[0])
	assert.Equal(t, []string{"after"}, second[1].Finalizers)
}

func TestAListThatExpiresNeverAsksForEverythingAtOnce(t *testing.T) {
	source := &toolscache.ListWatch{ListFunc: func(options metav1.ListOptions) (runtime.Object, error) {
		assert.Positive(t, options.Limit)
		if options.Continue != "" {
			return nil, apierrors.NewResourceExpired("compacted")
		}
		return &corev1.PodList{ListMeta: metav1.ListMeta{Continue: "1"}}, nil
	}}
	i := cacheOptions(nil, Program{}).NewInformer(source, &corev1.Pod{}, 0, nil).(*informer)
	_, err := i.list(t.Context(), metav1.ListOptions{})
	assert.True(t, apierrors.IsResourceExpired(err), err)
}
