package mover

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
)

func TestSavesTakeTurnsAndAFailedOnePauses(t *testing.T) {
	var told []string
	m := &Mover{Changed: func(session types.NamespacedName) { told = append(told, session.Name) }}
	session := func(i int) types.NamespacedName { return types.NamespacedName{Name: strconv.Itoa(i)} }
	for i := range MaxSaves + 3 {
		granted, _ := m.TakeSlot(session(i))
		assert.Equal(t, i < MaxSaves, granted, i)
	}

	m.LeaveSlot(session(MaxSaves))
	assert.Empty(t, told, "one that only waited frees nothing")
	assert.Equal(t, time.Second, m.PauseSaves(session(0)))
	assert.Equal(t, []string{session(MaxSaves + 1).Name}, told)
	assert.True(t, m.HasSlot(session(MaxSaves+1)))

	for range 20 {
		m.PauseSaves(session(0))
	}
	granted, wait := m.TakeSlot(session(0))
	assert.False(t, granted)
	assert.InDelta(t, maxPause, wait, float64(time.Minute))
}
