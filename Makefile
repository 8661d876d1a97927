GOTESTSUM     := go run gotest.tools/gotestsum@v1.13.0
GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# The race detector needs a C compiler. Go turns cgo off where there is none.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# Property tests explore the same cases each time, unless this is set to 0.
export RAPID_SEED ?= 1

.PHONY: build demo package test test-race test-system test-vm test-amqplib test-management test-migration test-differential soak screenshots simulate mutants fuzz lint bench bench-rest bench-failover bench-mirroring bench-dedup bench-storage clean

build:
	CGO_ENABLED=0 go build -buildvcs=auto -o bin/ ./cmd/warrend ./cmd/agentctl

demo: build
	bin/warrend demo

# It needs the network once, for the packager.
package:
	rm -rf dist
	packaging/build dist amd64 arm64
	for target in darwin-arm64 darwin-amd64 windows-amd64; do \
		CGO_ENABLED=0 GOOS=$${target%-*} GOARCH=$${target#*-} go build -trimpath -ldflags '-s -w' -o dist/$$target/ ./cmd/agentctl || exit; \
	done

PARTS = $(filter-out $(shell go list ./test/...),$(shell go list ./...))
SIMULATIONS := ./replicate/internal/sim ./broker/internal/sweep ./broker/internal/move ./broker/internal/plan

# make lint does the vetting.
ONCE := -count 1 -vet=off

# A sample of short lab tests.
RACED := WithoutResourcesOnly|Reload|StandbyAndAClean|AutohealInActivePassive

# Each summary names the skipped tests, and what they lacked. The race detector makes daemons and
# simulations several times slower. So it watches a part of each here, and the whole lab in test-race.
test:
	mkdir -p bin
	@$(GOTESTSUM) --format pkgname --jsonfile bin/tests-parts.json -- $(RACE) $(ONCE) $(PARTS)
	$(GOTESTSUM) --format pkgname --jsonfile bin/tests-lab.json -- -p 1 -parallel 5 $(ONCE) -timeout 20m ./test/...
	$(if $(RACE),$(GOTESTSUM) --format pkgname --jsonfile bin/tests-raced.json -- -race -parallel 2 $(ONCE) -run '$(RACED)' ./test)
	$(if $(RACE),go test $(ONCE) $(SIMULATIONS))

test-race:
	go test -race -p 1 -parallel 1 -count 1 -timeout 1h ./test/...

# Installs the packages on containers that run systemd. It needs root, Debian, the network,
# and mmdebstrap, systemd-container, lintian, rpm, rpmlint, man-db, zsh and fish.
test-system:
	go test -count 1 -timeout 30m -tags system -v ./test/system

# Runs Warren against real kernel drivers, in emulated machines. It needs root, Debian for amd64,
# qemu-system-x86 and cpio, and the network once, for the guests' packages.
test-vm:
	go test -count 1 -timeout 1h -tags vm -v ./test/vm

# It needs root, Node 20, npm and the network.
test-amqplib:
	go test -count 1 -tags npm -run Amqplib ./test/compat

# rabbit-hole's own suite, and amqp091-go's recovery tests. It needs root, and the network once.
test-management:
	go test -count 1 -tags suites -run 'RabbitHolesOwn|Amqp091GoRecovery' -v ./test/compat

# Three RabbitMQ nodes with 500,000 messages move to Warren under load. It needs root and rabbitmq-server.
test-migration:
	go test -count 1 -timeout 1h -tags migration -run AClusterMigrates -v ./test/compat

# Every view of the web page, healthy and degraded. It needs root and chromium.
screenshots:
	go test -count 1 -tags screenshots -run Screenshots ./test/page -screenshots $(CURDIR)/bin/screenshots

SEEDS ?= 100
test-differential:
	WARREN_SEEDS=$(SEEDS) go test -count 1 -timeout 0 -run Differential ./test/compat

simulate: SEEDS = 20000
simulate:
	WARREN_SEEDS=$(SEEDS) go test -count 1 -timeout 0 -run Simulated $(SIMULATIONS)

# Three nodes, five, and a pair with a witness endure FAULTS faults each, in each mode. It needs root.
SEED ?= 1
FAULTS ?= 170
soak:
	mkdir -p bin/soak
	go test -count 1 -timeout 0 -parallel 2 -tags soak -v ./test/soak -seed $(SEED) -faults $(FAULTS) -logs $(CURDIR)/bin/soak

# Breaks the protocol and the store in many ways, and demands that the simulator notices each.
mutants:
	go test -count 1 -timeout 0 -v ./test/mutants -simulate

FUZZTIME ?= 10m
fuzz:
	go test ./broker/internal/wire -run '^$$' -fuzz FuzzFrames -fuzztime $(FUZZTIME) -fuzzminimizetime 1x
	go test ./broker -run '^$$' -fuzz FuzzConnection -fuzztime $(FUZZTIME) -fuzzminimizetime 1x

lint:
	$(GOLANGCI_LINT) run
	go vet ./...
	CGO_ENABLED=0 GOOS=windows go build -o /dev/null ./cmd/agentctl

# The benchmarks measure warrend as the packages have it.
bench bench-rest bench-mirroring bench-dedup bench-failover bench-storage: export CGO_ENABLED = 0

# Warren beside RabbitMQ, for docs/performance.md. It needs root, a quiet machine, and
# the rabbitmq-server scripts of 4.2 and 3.10 in WARREN_RABBITMQ_4 and WARREN_RABBITMQ_3.
ROUNDS ?= 3
bench: bench-mirroring bench-dedup
	go test ./test/compat -run '^$$' -bench SideBySide -benchtime 1x -timeout 2h -rounds $(ROUNDS)

# What a node costs at rest, and how routing scales. It needs root and a quiet machine.
bench-rest:
	go test ./test -run '^$$' -bench 'Benchmark(Idle|Crowd)' -benchtime 1x -timeout 30m
	go test ./broker/internal/route -run '^$$' -bench Topic -count 3

# The figures there for mirrored queues that need no RabbitMQ.
bench-mirroring:
	go test ./test -run '^$$' -bench 'Mirrored(Idle|Takeover|Sync)' -benchtime 1x -timeout 30m
	go test ./test -run '^$$' -bench MirroredGap -benchtime 5x -timeout 30m

# The deduplication store beside Redis. It needs root and redis-server.
bench-dedup:
	go test ./test -run '^$$' -bench DedupStore -benchtime 1x -timeout 30m

# The failover table there. It needs root and a quiet machine.
bench-failover:
	go test ./test -run '^$$' -bench Failover -benchtime 10x -timeout 30m

# The storage tables there. It also needs 20 GB of free disk, and about half an hour.
bench-storage:
	go test ./test -run '^$$' -bench 'Backlog|Churn|DiskFault|BenchmarkDeduplication$$' -benchtime 1x -timeout 2h
	go test ./test -run PowerLossOnEveryNode -power-losses 50 -v -count 1 -timeout 30m

clean:
	rm -rf bin dist
