NAME       := k8s-rdma-shared-dp
VERSION    ?= $(shell git describe --tags --always --dirty --abbrev=12 2>/dev/null)
ARCH       ?= $(shell go env GOARCH)
IMAGE      ?= localhost/$(NAME):dev
ENGINE     ?= $(firstword $(foreach e,docker podman buildah,$(shell command -v $(e))))
KUBERNETES ?= 1.37.2
BINARY     := bin/linux-$(ARCH)/$(NAME)
# The race detector needs a C compiler. Without one the tests still run.
RACE       := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: help build image demo test lint fuzz e2e e2e-rdma e2e-all soak bench clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Compile into bin/ (ARCH=amd64|arm64)
	@CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build -trimpath -tags grpcnotrace \
		-ldflags '-s -w -X main.buildVersion=$(VERSION)' -o $(dir $(BINARY)) ./cmd/...

image: build ## Build the image with docker, podman or buildah (IMAGE, ARCH, BASE_IMAGE, ENGINE)
	$(or $(ENGINE),$(error missing: docker, podman or buildah)) build --platform linux/$(ARCH) --build-arg TARGETARCH=$(ARCH) \
		$(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --file images/Dockerfile --tag $(IMAGE) bin

demo: ## Watch the plugin work on a simulated host; needs only Go
	@go run ./test/demo

test: ## Run the tests that need only Go
	go test $(RACE) $(TESTFLAGS) ./...

lint: ## Run go vet, golangci-lint, shellcheck, actionlint and helm lint
	test/scripts/lint.sh

fuzz: ## Fuzz the config parser for a minute
	go test ./pkg/config -run '^$$' -fuzz FuzzParse -fuzztime 1m

e2e: ## Test on a real kubelet in private namespaces; needs root (KUBERNETES)
	test/e2e/run.sh $(KUBERNETES) $(TESTFLAGS)

e2e-rdma: ## Test on a real RDMA kernel, with Soft-RoCE in QEMU; needs root
	test/softroce/run.sh $(KUBERNETES) $(TESTFLAGS)

e2e-all: e2e e2e-rdma soak ## Run those two, the soak test, and e2e on Kubernetes 1.23
	test/e2e/run.sh 1.23.6 $(TESTFLAGS)

soak: ## Inject 10,000 faults, and show that nothing grows (SEED)
	go test ./test/faults -v -count 1 -timeout 2h -run TestFaults -faults 10000 $(if $(SEED),-seed $(SEED))

bench: build ## Measure the binary as a black box (PEER=path compares another)
	@go run ./test/bench $(BENCHFLAGS) $(BINARY) $(PEER)

clean: ## Remove bin/
	rm -rf bin
