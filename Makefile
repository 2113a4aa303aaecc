GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
PORT ?= 6379
# The race detector needs a C compiler. Without one, the tests run without it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build run test lint interop bench docs

build:
	CGO_ENABLED=0 go build -trimpath -o bin/moonbase ./cmd/moonbase

run: build
	mkdir -p data
	bin/moonbase --port $(PORT) --dir data --modules-dir scripts

test:
	go test $(RACE) ./...

lint:
	go run $(GOLANGCI_LINT) run

# Compares with real Redis and Valkey: from the PATH, or REDIS_SERVER and VALKEY_SERVER.
interop:
	go test -tags interop -run '^TestInterop' -count 1 ./...

bench: build
	go run ./cmd/moonbench $(BENCH) bin/moonbase $(PEERS)

# Rewrites docs/commands.md from the command table.
docs:
	go test ./server/command -run TestReferenceIsUpToDate -reference
