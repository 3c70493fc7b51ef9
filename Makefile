NAME       := k8s-rdma-shared-dp
VERSION    ?= $(shell git describe --tags --always --dirty --abbrev=12 2>/dev/null)
ARCH       ?= $(shell go env GOARCH)
IMAGE      ?= localhost/$(NAME):dev
# The test's image is beside the plugin's: NAME:TAG becomes NAME-test:TAG.
TEST_IMAGE ?= $(shell echo '$(IMAGE)' | sed -E 's|(:[^:/]+)?$$|-test\1|')
ENGINE     ?= $(firstword $(foreach e,docker podman buildah,$(shell command -v $(e))))
KUBERNETES ?= 1.37.2
BINARY     := bin/linux-$(ARCH)/$(NAME)
# These tags leave out text/template, which would keep the linker from dropping unused methods.
BUILD_TAGS := grpcnotrace,urfave_cli_no_template
# The race detector needs a C compiler. Without one the tests still run.
RACE       := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: help build image plugin-image test-image dist demo test test-arm64 lint fuzz e2e e2e-rdma e2e-fabric e2e-old e2e-dist e2e-reboot e2e-neighbours e2e-all soak bench bench-pod bench-test bench-hook clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Compile into bin/ (ARCH=amd64|arm64)
	@CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build -trimpath -tags $(BUILD_TAGS) \
		-ldflags '-s -w -X main.buildVersion=$(VERSION)' -o $(dir $(BINARY)) ./cmd/...

image: plugin-image test-image ## Build both images with docker, podman or buildah (ARCH, ENGINE)

BUILD_IMAGE = $(or $(ENGINE),$(error missing: docker, podman or buildah)) build --platform linux/$(ARCH) --build-arg TARGETARCH=$(ARCH)

plugin-image: build ## Build the plugin's image (IMAGE, BASE_IMAGE)
	$(BUILD_IMAGE) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --file images/Dockerfile --tag $(IMAGE) bin

# Both arguments repeat a default, which buildah 1.28 gets wrong.
test-image: build ## Build the image of "kubectl rdma test" (TEST_IMAGE, PERFTEST_IMAGE)
	@cp images/perftest.sh bin/
	$(BUILD_IMAGE) --build-arg PERFTEST_IMAGE=$(or $(PERFTEST_IMAGE),debian-perftest) \
		--build-arg BUILDPLATFORM=linux/$(shell go env GOHOSTARCH) --file images/test.Dockerfile --tag $(TEST_IMAGE) bin

dist: ## Build every artifact of a release into dist/, and publish nothing; needs root (REPOSITORY)
	tools/dist.sh

demo: ## Watch the plugin work on a simulated host; needs only Go
	@echo "Compiling. The first time, that takes a few minutes." >&2
	@CGO_ENABLED=0 go run -trimpath -tags $(BUILD_TAGS) ./test/demo

# test/contract builds the programs, and "go test" would count that against its time limit. After build, it only links them.
test: build ## Run the tests that need only Go
	go test $(RACE) $(TESTFLAGS) ./...

test-arm64: ## Run the demo and those tests as arm64 programs, under qemu-user
	tools/arm64.sh

lint: ## Run the linters, and the tests of the alerts
	tools/lint.sh

fuzz: ## Fuzz each parser for FUZZTIME
	grep -ro '^func Fuzz[A-Za-z]*' pkg | while IFS=': ' read -r file _ name; do \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name$$" -fuzztime $(or $(FUZZTIME),20s) || exit; done

e2e: ## Test on a real kubelet in private namespaces; needs root (KUBERNETES)
	test/e2e/run.sh $(KUBERNETES) $(TESTFLAGS)

e2e-rdma: ## Test on a real RDMA kernel, with Soft-RoCE in QEMU; needs root
	test/softroce/run.sh $(KUBERNETES) $(TESTFLAGS)

e2e-fabric: ## Move data between the pods of two nodes, which are QEMU guests; needs root
	test/fabric/run.sh $(KUBERNETES) $(TESTFLAGS)

e2e-old: ## Run e2e on Kubernetes 1.34 and 1.23, and the test of mounts on Debian's containerd
	RUNTIME=containerd-debian test/e2e/run.sh 1.34.3 -test.run TestThePodCanWriteOnly
	test/e2e/run.sh 1.34.3 $(TESTFLAGS)
	test/e2e/run.sh 1.23.6 $(TESTFLAGS)

e2e-dist: dist ## Check dist/, and run the chart's e2e tests with its image and its chart
	tools/check-dist.sh
	DIST=1 test/e2e/run.sh $(KUBERNETES) -test.run 'TestChartUpgrades|TestDRAPairs'

e2e-reboot: dist ## Install the deb under systemd in QEMU, and reboot with a pod running
	test/reboot/run.sh $(KUBERNETES)

e2e-neighbours: ## Move from Mellanox's plugin and back, and run the Multus example (PEER=path of its static binary)
	PEER=$(abspath $(or $(PEER),$(error missing: PEER, the path of Mellanox's plugin))) TAGS=neighbours \
		test/e2e/run.sh $(KUBERNETES) -test.run 'TestFromTheReal|TestTheMultus' $(TESTFLAGS)

e2e-all: e2e-neighbours e2e e2e-rdma e2e-fabric e2e-old e2e-dist e2e-reboot soak test-arm64 ## Run all of those, the soak test and test-arm64

soak: ## Inject 10,000 faults, and show that nothing grows (SEED)
	go test ./test/faults -v -count 1 -timeout 2h -faults 10000 $(if $(SEED),-seed $(SEED))

bench: build ## Measure the programs as black boxes (PEER=path compares another)
	@go run ./test/bench $(BENCHFLAGS) $(BINARY) $(PEER)
	@$(if $(BENCHFLAGS),,go run -tags measure ./test/bench/allocator)
	@$(if $(BENCHFLAGS),,go run ./test/bench/fleet $(dir $(BINARY)))
	@$(if $(BENCHFLAGS),,go run ./test/bench/fabric)

bench-pod: ## Measure the CPU of the whole idle pod on a real kubelet; needs root
	TAGS=measure test/e2e/run.sh $(KUBERNETES) -test.run TestIdlePodCost

bench-test: ## Time the 1,000 pods of "kubectl rdma test" on a real API server; needs root
	TAGS=measure test/e2e/run.sh $(KUBERNETES) -test.run TestTimeOfAThousandTestPods

bench-hook: ## Time the hook for 8 rails beside "ip -batch", in QEMU; needs root
	TAGS=measure test/softroce/run.sh $(KUBERNETES) -test.run TestTimeOfEightRails

clean: ## Remove bin/ and dist/
	rm -rf bin dist
