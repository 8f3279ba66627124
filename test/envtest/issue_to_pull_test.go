package envtest

import (
	"testing"

	"parley.dev/parley/test/gitea"
	"parley.dev/parley/test/issuetopull"
)

func TestAnIssueBecomesAPullRequestThatIsReviewedAndMerged(t *testing.T) {
	issuetopull.Play(suite.Parallel(t), gitea.Shared(t))
}
