package session

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

func withheldFields[T any](whole, public T) (names []string) {
	for field, value := range reflect.ValueOf(public).Fields() {
		if value.IsZero() && !reflect.ValueOf(whole).FieldByName(field.Name).IsZero() {
			names = append(names, field.Name)
		}
	}
	return names
}

// A field that the manager reads back from status would be lost in silence if publicStatus left it out.
func TestEachFieldOfStatusIsPublicOrIsKnownToBeWithheld(t *testing.T) {
	var whole v1alpha1.AgentSessionStatus
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(text *string, _ randfill.Continue) { *text = "text" },
		func(flag *bool, _ randfill.Continue) { *flag = true },
		func(object *runtime.RawExtension, _ randfill.Continue) { object.Raw = []byte("{}") },
	).Fill(&whole)
	public := publicStatus(&whole)

	assert.Empty(t, withheldFields(whole, public))
	assert.Empty(t, withheldFields(whole.Providers[0], public.Providers[0]))
	assert.Equal(t, []string{"Delegate", "Input"}, withheldFields(whole.PendingApprovals[0], public.PendingApprovals[0]))
	assert.Equal(t,
		[]string{"PromptDigest", "Warnings", "MessageTruncated", "Output", "StructuredOutput", "OutputTruncated", "Files", "FilesTruncated"},
		withheldFields(whole.Turns[0], public.Turns[0]))
	assert.Equal(t, public, publicStatus(&public), "a status that is written again does not change")
}

func TestAPrivateSessionShowsNoMessageOfAnUnknownKindNorAContainersLastWords(t *testing.T) {
	session := &v1alpha1.AgentSession{Spec: v1alpha1.AgentSessionSpec{Owner: "alice"}}
	pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		RestartCount: 5, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", Message: "secret"}},
	}}}}
	crash, _ := children.Diagnose(publicPod(session, pod), pod.CreationTimestamp.Time)
	require.Equal(t, v1alpha1.ReasonCrashLoop, crash.Reason)

	assert.NotContains(t, crash.Message, "secret")
	assert.NotContains(t, publicProblem(session, link.Problemf("New", "secret")).Message, "secret")
	assert.NotContains(t, publicNotice(session, link.Notice{Reason: "New", Message: "secret"}).Message, "secret")
	assert.Equal(t, "secret", pod.Status.ContainerStatuses[0].State.Terminated.Message, "the cache's pod is not changed")
}
