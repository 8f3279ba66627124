package e2e

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// sessionOnSmallVolume returns a session with a volume of 16Mi, which the pod "holder" has too.
func sessionOnSmallVolume(c *scenario.Case) *scenario.Session {
	// The test clusters do not enforce a claim's size, so the volume is another pod's tmpfs.
	size := resource.MustParse("16Mi")
	holder := toolbox(c, "holder", corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: &size},
	})
	c.Create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: c.Namespace, Capacity: corev1.ResourceList{corev1.ResourceStorage: size},
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{
			Path: fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~empty-dir/data", holder.UID),
		}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{holder.Spec.NodeName}},
			},
		}}}},
	}})
	c.Agent("a")
	return c.Session("s", "a", func(spec *sessionSpec) { spec.Storage.Size, spec.Storage.StorageClassName = &size, c.Namespace })
}

func TestTheWorkspaceFillsTheVolume(t *testing.T) {
	c := suite.Parallel(t)
	s := sessionOnSmallVolume(c)

	filled := s.Ask("run: cat /dev/zero > big")
	assert.Contains(t, filled.Output, "No space left")
	assert.Contains(t, fmt.Sprint(filled.Warnings), "volume is full")
	assert.Contains(t, s.AwaitCondition(v1alpha1.ConditionStorageAvailable, metav1.ConditionFalse, v1alpha1.ReasonVolumeFull), "deletes files")

	// Each of these turns asks for more than the whole reserve.
	for range 3 {
		var noisy []model.Reply
		for range 80 {
			noisy = append(noisy, model.Bash("head -c 22500 /dev/urandom | base64"))
		}
		prompt := "Print noise " + rand.Text()
		require.NoError(t, c.Model.Add(t.Context(), model.Script{Model: c.Provider("a").Model, Contains: prompt, Replies: noisy}))
		drained := s.Ask(prompt)
		assert.Equal(t, v1alpha1.StopRuntimeError, drained.StopReason)
		assert.Regexp(t, `no more room.*the workspace and other files take 1\d MiB, and the journal \d MiB`, drained.Message)
	}

	// A new pod has to open the journal on the full volume.
	c.Delete(s.Pod())
	assert.Equal(t, "freed\n", s.Shell("rm big && echo freed"))
	s.AwaitCondition(v1alpha1.ConditionStorageAvailable, metav1.ConditionTrue, v1alpha1.ReasonVolumeUsable)
}

func TestTheVolumeIsLost(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a")
	s.Answer("One.")
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: c.Meta(s.Get().Status.ClaimName)}
	c.Delete(claim)
	c.Delete(s.Pod())
	c.Until("the claim to go", func() bool { return !c.Exists(claim.Name, claim) })
	s.Send("Two.")
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonJournalLost), "Restore the volume")
	assert.Empty(t, c.MustKubectl("", "get", "pods,pvc", "-o", "name"))
	assert.Len(t, c.Requests("a"), 1)
}

// damagedJournal spoils a suspended session's journal with a command, and then restores it as the docs say.
func damagedJournal(t *testing.T, damage, reason string) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a")
	suspend := func() { s.Edit(scenario.Suspend(true)); s.AwaitPhase(v1alpha1.SessionSuspended) }
	s.Shell("echo one >> log")
	toolbox(c, "toolbox", corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: s.Get().Status.ClaimName},
	})
	onVolume := func(command string) string {
		return c.MustKubectl("", "exec", "toolbox", "--", "sh", "-ec", "cd /data/state; "+command)
	}
	suspend()
	onVolume("cp journal.db /tmp/older")
	s.Edit(scenario.Suspend(false))
	s.Shell("echo two >> log")
	suspend()
	damaged := onVolume("cp journal.db /tmp/backup; " + damage + "; sha256sum journal.db || :")

	s.Edit(scenario.Suspend(false))
	waiting := s.Send("run: echo three >> log; cat log")
	s.AwaitStall(reason)
	suspend()
	assert.Len(t, c.Requests("a"), 4, "nothing ran")
	if reason != v1alpha1.ReasonJournalLost {
		assert.Equal(t, damaged, onVolume("sha256sum journal.db"), "nothing was overwritten")
	}

	onVolume("rm -f journal.db*; cp /tmp/backup journal.db")
	s.Edit(scenario.Suspend(false))
	assert.Equal(t, "one\ntwo\nthree\n", s.Completed(waiting).Output)
}

func TestTheJournalIsCorrupt(t *testing.T) {
	damagedJournal(t, "sed -i 's/echo two/echo 2wo/g' journal.db", v1alpha1.ReasonJournalCorrupt)
}

func TestANewerVersionWroteTheJournal(t *testing.T) {
	// SQLite keeps a file's own version in bytes 60 to 63.
	damagedJournal(t, `printf '\177' | dd of=journal.db bs=1 seek=63 conv=notrunc status=none`, v1alpha1.ReasonJournalTooNew)
}

func TestTheJournalIsGone(t *testing.T) {
	damagedJournal(t, "rm journal.db", v1alpha1.ReasonJournalLost)
}

func TestTheJournalIsRolledBack(t *testing.T) {
	damagedJournal(t, "cp /tmp/older journal.db", v1alpha1.ReasonJournalLost)
}
