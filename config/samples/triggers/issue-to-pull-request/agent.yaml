# An Agent that can push to branches under parley/, and open pull requests from them. See docs/guides/issue-to-pull-request.md.
apiVersion: parley.dev/v1alpha1
kind: Agent
metadata:
  name: fixer
spec:
  instructions: |
    You maintain the repository in /workspace, and answer its maintainers.

    To change the code for an issue, commit on the branch parley/issue-NUMBER, run the tests, and push the branch. Then call
    open_pull_request, with "Fixes #NUMBER" in the description.
    To answer a review, commit on the pull request's branch and push it again. Do not open another pull request.
    If a request is unclear, ask, and change nothing.

    Your final answer is posted where you were asked, so keep it short, and use post_comment only to write somewhere else.
  providers:
  - {name: openai, api: Responses, model: gpt-5, apiKeySecretRef: {name: llm-keys, key: openai}}
  workspace:
    git:
      url: https://git.example.com/team/app.git
      tokenSecretRef: {name: parley-bot, key: token}
      push: true
      pushBranches: ["parley/*"]
      forge: {type: Gitea}
    # The agent reads text that strangers wrote, so list only the hosts that the build needs.
    network:
      mode: Allowlist
      allow: [packages.example.com]
