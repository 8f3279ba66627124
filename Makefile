# One set of build flags everywhere, the Dockerfiles included, so that all share Go's build cache.
export CGO_ENABLED := 0
# The tag leaves the gRPC transport, which Parley does not use, out of Google Cloud Storage's client.
export GOFLAGS := $(GOFLAGS) -trimpath -tags=disable_grpc_modules
export PATH := $(CURDIR)/bin/tools:$(PATH)

# The images are named $(REGISTRY)/parley-manager:$(TAG) and $(REGISTRY)/parley-runner:$(TAG).
export REGISTRY ?= localhost
export TAG ?= $(or $(VERSION),dev)

# Tests never see a provider's key or URL.
NO_PROVIDERS := env $(addprefix -u ,$(filter OPENAI_% ANTHROPIC_% AZURE_OPENAI_%,$(.VARIABLES)))
# From a cold cache, vet takes a minute. make verify runs all of it.
GO_TEST := $(NO_PROVIDERS) go test -vet=off

.PHONY: help demo down test race e2e bench chaos fuzz verify generate screenshots dist harness-images

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-16s%s\n", $$1, $$2}' Makefile

demo: ## Start a cluster, install Parley and hold a conversation. MODEL=NAME adds a real model.
	@hack/demo.sh $(if $(findstring command line,$(origin MODEL)),'$(MODEL)')

down: ## Remove the demo cluster.
	@hack/cluster.sh down

.PHONY: test-tools
test-tools:
	@hack/tools.sh test
	@hack/mcp-reference.sh
	@hack/openai-sdk.sh
	@hack/harnesses.sh
	@hack/console.sh install

test: test-tools ## Run the unit tests, and the envtest tests with real runner processes. PACKAGES and RUN=REGEXP pick some.
	$(GO_TEST) -count=1 -timeout=40m -run='$(RUN)' $$(go list $(or $(PACKAGES),./...) | grep -v /test/e2e)

race: test-tools ## Run the unit tests under the race detector. PACKAGES=./test/envtest runs that suite, and its programs too.
	@$(NO_PROVIDERS) hack/race.sh $(or $(PACKAGES),./cmd/... ./controllers/... ./internal/...)

e2e: ## Run the end-to-end tests on real pods, in the demo cluster. RUN=REGEXP picks some.
	@hack/tools.sh helm
	@hack/cluster.sh up pods
	$(GO_TEST) -count=1 -timeout=40m -parallel=6 -run='$(RUN)' -v ./test/e2e

bench: ## Measure each figure beside its floor, in about 50 minutes. RUN=REGEXP picks some.
	@hack/cluster.sh up pods
	$(GO_TEST) -p=1 -run='^$$' -bench='$(or $(RUN),.)' -benchtime=1x -timeout=2h ./test/bench ./internal/sandbox/changes

chaos: ## Kill runners and managers 1,000 times, and the trigger program through 1,000 deliveries. SEED=N repeats a run's choices.
	@hack/tools.sh envtest
	@hack/tools.sh seaweedfs
	@hack/harnesses.sh codex
	$(GO_TEST) -count=1 -timeout=2h -run=TestChaos -v ./test/envtest -kills=1000 -deliveries=1000 $(if $(SEED),-seed=$(SEED))

fuzz: ## Fuzz the stream readers, the error parser and the CLIs' readers, for half a minute each.
	for target in FuzzReadReply FuzzParseError; do go test -run='^$$' -fuzz=$$target -fuzztime=30s ./internal/runner/model/provider || exit; done
	for cli in claudecode codex opencode; do go test -run='^$$' -fuzz=FuzzReader -fuzztime=30s ./internal/runner/harness/$$cli || exit; done

verify: ## Lint, vet, and check that generated files are up to date.
	@hack/verify.sh

generate: ## Write the CRDs, the manager's role, the OpenAPI document and the other generated files.
	@hack/generate.sh .

screenshots: ## Take the console's pictures in docs/images, with the scripted model.
	@$(NO_PROVIDERS) hack/console.sh screenshots

dist: ## Write a release to dist: images, manifests, the chart and the plugin. docs/install.md has its settings.
	@hack/release.sh

harness-images: ## Write dist/images/harness-{claude-code,codex,opencode}.tar, for workspace.image.
	@hack/images.sh dist/images harnesses
