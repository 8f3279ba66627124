# Gives the Agent of agent.yaml each mention of the bot, and each review of a pull request that it opened.
apiVersion: parley.dev/v1alpha1
kind: AgentTrigger
metadata:
  name: fixer
spec:
  forge:
    type: Gitea
    url: https://git.example.com/team/app.git
    webhookSecretRef: {name: parley-bot, key: webhook}
    tokenSecretRef: {name: parley-bot, key: token}
    events: [Mention, Review]
  prompt: |
    A maintainer has {{ event.kind == 'Review' ? 'reviewed' : 'mentioned you on' }}
    {{ event.pullRequest ? 'pull request' : 'issue' }} #{{ event.number }}.
    Make the change to the code that they ask for, or answer their question.

    {{ event }}
  session:
    agentRef: {name: fixer}
