package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// settings is the flags that every verb which creates a session has. A field is nil unless its flag is given.
type settings struct {
	storageSize      *resource.Quantity
	idleTimeout, ttl *metav1.Duration
	hibernateAfter   *metav1.Duration
	labels           map[string]string
}

// addFlags takes the words for where a value comes from if its flag is not given.
func (s *settings) addFlags(cmd *cobra.Command, source string) {
	add := func(name, usage string, set func(string) error) {
		cmd.Flags().Func(name, usage, set)
		completeFlag(cmd, name, cobra.NoFileCompletions)
	}
	add("storage-size", "the `size` of the new session's volume, such as 10Gi (default: "+source+")", func(text string) (err error) {
		s.storageSize, err = client.ParseStorageSize(text)
		return err
	})
	add("idle-timeout", "give up the pod after this `duration` with nothing to do (default: "+source+")", func(text string) (err error) {
		s.idleTimeout, err = client.ParseIdleTimeout(text)
		return err
	})
	add("hibernate-after", "move the volume to the bucket after this `duration` asleep (default: "+source+")", func(text string) (err error) {
		s.hibernateAfter, err = client.ParseHibernateAfter(text)
		return err
	})
	add("ttl", "delete the session after this `duration` with nothing to do, or never (default: "+source+")", func(text string) (err error) {
		s.ttl, err = client.ParseTTL(text)
		return err
	})
	add("label", "give the new session the label `key=value`; repeat the flag, or use commas, for more", s.addLabels)
}

func (s *settings) addLabels(text string) error {
	if s.labels == nil {
		s.labels = map[string]string{}
	}
	for label := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(label, "=")
		if !found {
			return errors.New("write each label as key=value")
		}
		s.labels[key] = value
	}
	return client.CheckLabels(s.labels)
}

func (s *settings) given() bool {
	return s.storageSize != nil || s.idleTimeout != nil || s.hibernateAfter != nil || s.ttl != nil || s.labels != nil
}

// apply overrides what a new session has with the flags that were given.
func (s *settings) apply(session *v1alpha1.AgentSession) {
	session.Labels = s.labels
	session.Spec.Storage.Size = cmp.Or(s.storageSize, session.Spec.Storage.Size)
	session.Spec.Storage.HibernateAfter = cmp.Or(s.hibernateAfter, session.Spec.Storage.HibernateAfter)
	session.Spec.IdleTimeout = cmp.Or(s.idleTimeout, session.Spec.IdleTimeout)
	session.Spec.TTLAfterIdle = cmp.Or(s.ttl, session.Spec.TTLAfterIdle)
}
