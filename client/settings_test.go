package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

func TestADefaultSizeGrowsNoClaimAndBreaksNoLimitOfTheSession(t *testing.T) {
	defaults := v1alpha1.SessionDefaults{Storage: v1alpha1.DefaultStorage{Size: new(resource.MustParse("10Gi"))}}
	adopting := v1alpha1.AgentSessionSpec{Storage: v1alpha1.Storage{ExistingClaimName: "left"}}
	client.ApplyDefaults(&adopting, defaults)
	assert.Nil(t, adopting.Storage.Size)

	var limited v1alpha1.AgentSessionSpec
	limited.Limits.Session.Storage = new(resource.MustParse("2Gi"))
	client.ApplyDefaults(&limited, defaults)
	assert.Equal(t, "2Gi", limited.Storage.Size.String())
}

func TestLabelsAreValidFewAndNotParleysOwn(t *testing.T) {
	assert.NoError(t, client.CheckLabels(map[string]string{"team": "", "notparley.dev/a": "b", "app.kubernetes.io/name": "c"}))
	many := map[string]string{}
	for i := range 65 {
		many[fmt.Sprint("key", i)] = "v"
	}
	assert.ErrorContains(t, client.CheckLabels(many), "the limit is 64")
	for key, says := range map[string]string{
		"parley.dev/origin": "reserved", "live.parley.dev/a": "reserved",
		v1alpha1.LabelManagedBy: "reserved", "": "not valid", "a b": "not valid",
	} {
		err := client.CheckLabels(map[string]string{key: "v"})
		assert.ErrorIs(t, err, client.ErrInvalid, key)
		assert.ErrorContains(t, err, says)
	}
	assert.ErrorContains(t, client.CheckLabels(map[string]string{"team": "a/b"}), `the value of label "team"`)
}

func TestHibernateAfterIsADefaultOnlyWhereThereIsAVolumeToGiveUp(t *testing.T) {
	hour := &metav1.Duration{Duration: time.Hour}
	defaults := v1alpha1.SessionDefaults{Storage: v1alpha1.DefaultStorage{HibernateAfter: hour}}
	for name, test := range map[string]struct {
		storage v1alpha1.Storage
		want    *metav1.Duration
	}{
		"a new volume":      {v1alpha1.Storage{}, hour},
		"a snapshot":        {v1alpha1.Storage{ExistingSnapshot: "uid"}, hour},
		"its own, of 0s":    {v1alpha1.Storage{HibernateAfter: &metav1.Duration{}}, &metav1.Duration{}},
		"an adopted claim":  {v1alpha1.Storage{ExistingClaimName: "left"}, nil},
		"Ephemeral storage": {v1alpha1.Storage{Type: v1alpha1.StorageEphemeral}, nil},
	} {
		spec := v1alpha1.AgentSessionSpec{Storage: test.storage}
		client.ApplyDefaults(&spec, defaults)
		assert.Equal(t, test.want, spec.Storage.HibernateAfter, name)
	}
}

func TestACopyKeepsHibernateAfterAndAdoptsNoSnapshot(t *testing.T) {
	var session v1alpha1.AgentSession
	session.Spec.Storage = v1alpha1.Storage{HibernateAfter: &metav1.Duration{}, ExistingSnapshot: "uid"}
	assert.Equal(t, v1alpha1.Storage{HibernateAfter: &metav1.Duration{}}, session.Portable().Storage)
}
