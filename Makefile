GOTESTSUM     := go run gotest.tools/gotestsum@v1.13.0
GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# The race detector needs a C compiler. Go turns cgo off where there is none.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build demo test lint bench-failover clean

build:
	CGO_ENABLED=0 go build -buildvcs=auto -o bin/ ./cmd/warrend ./cmd/agentctl

demo: build
	bin/warrend demo

# Packages run one at a time, because the lab's time-outs are real ones.
# The summary names each skipped test, and what it lacked.
test:
	$(GOTESTSUM) --format pkgname -- $(RACE) -p 1 -count 1 -timeout 20m ./...

lint:
	$(GOLANGCI_LINT) run
	go vet ./...

# The table in docs/performance.md. It needs root and a quiet machine.
bench-failover:
	go test ./test -run '^$$' -bench Failover -benchtime 10x -timeout 30m

clean:
	rm -rf bin
