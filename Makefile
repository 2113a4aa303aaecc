GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
NFPM := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.3
PORT ?= 6379
SENTINEL_PORT ?= 26379
SEED ?= $(shell date +%s)
SCALE ?= 20
LOAD ?= 10m
PREFIX ?= /usr/local
VERSION ?= $(shell sed -n 's/^var Moonbase = "\(.*\)"/\1/p' server/version/version.go)
MAINTAINER ?= Moonbase maintainers
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# Go 1.26's new collector takes longer to mark many small keys than its old one.
# Measured: the new one cost up to a third of a write under eviction.
COLLECTOR := $(if $(filter go1.26%,$(shell go env GOVERSION)),GOEXPERIMENT=nogreenteagc)
BUILD = CGO_ENABLED=0 $(COLLECTOR) go build -trimpath -ldflags '-X moonbase/server/version.Moonbase=$(VERSION)'
# The race detector needs a C compiler. Without one, the tests run without it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build install dist run run-replicated run-cluster test soak lint interop bench profile docs

build:
	$(BUILD) -o bin/moonbase ./cmd/moonbase

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/moonbase "$(DESTDIR)$(PREFIX)/bin/moonbase"

# An archive for each platform and a Debian package for each Linux one, in dist/.
dist: $(PLATFORMS:%=archive-%) $(patsubst linux-%,deb-%,$(filter linux-%,$(PLATFORMS)))

archive-%: NAME = moonbase-$(VERSION)-$*
archive-%:
	rm -rf dist/$(NAME)
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(BUILD) -o dist/$(NAME)/moonbase ./cmd/moonbase
	cp -R $(wildcard *.md LICENSE*) docs dist/$(NAME)
	mkdir dist/$(NAME)/data dist/$(NAME)/modules
	sed -f packaging/archive.sed packaging/moonbase.conf > dist/$(NAME)/moonbase.conf
	tar -C dist -czf dist/$(NAME).tar.gz $(NAME)

deb-%: archive-linux-%
	ARCH=$* VERSION=$(VERSION) MAINTAINER="$(MAINTAINER)" go run $(NFPM) package -f packaging/nfpm.yaml -p deb -t dist

run: build
	mkdir -p data
	bin/moonbase --port $(PORT) --dir data --modules-dir scripts

# A primary, two replicas and three Sentinels. redis-sentinel must be on the PATH.
run-replicated: build
	PORT=$(PORT) SENTINEL_PORT=$(SENTINEL_PORT) packaging/run-replicated.sh

# A cluster from PORT up, with three members in each of SHARDS shards (one by default).
run-cluster: build
	PORT=$(PORT) SHARDS=$(SHARDS) packaging/run-cluster.sh

test:
	go test -pgo=off $(RACE) ./...

# The long form of the test that mixes every feature, and the tests that take gigabytes.
soak:
	go test -pgo=off $(RACE) -count 1 -timeout 0 -v -run TestEverythingAtOnce ./server/workload -seed $(SEED) -scale $(SCALE)
	go test -pgo=off $(RACE) -count 1 -timeout 0 -parallel 4 -run TestAShardIsLinearizableUnderFaults ./server/consensus -seed $(SEED) -rounds 200
	go test -pgo=off $(RACE) -count 1 -timeout 0 -parallel 2 -run TestMovesLoseNothingUnderFaults ./server/sharding -seed $(SEED) -rounds 50
	go test -pgo=off -tags soak -count 1 -run '^TestSoak' ./persistence/rdb
	go test -pgo=off -count 1 -timeout 0 -v -run TestProcessesLoseNothing ./cmd/moonbase -seed $(SEED) -rounds $(SCALE)
	$(COLLECTOR) go test -tags soak -count 1 -timeout 0 -v -run TestSoakFullLoad ./cmd/moonbase -load $(LOAD)

lint:
	go run $(GOLANGCI_LINT) run

# Compares with real Redis and Valkey: from the PATH, or REDIS_SERVER and VALKEY_SERVER.
# OLD_REDIS_SERVERS lists older versions of Redis (see CONTRIBUTING.md), and REDIS_PY_PYTHON is a Python with redis-py.
# NODE_PATH leads node to ioredis.
interop:
	go test -pgo=off -tags interop -run '^TestInterop' -count 1 ./...

bench: build
	go run ./cmd/moonbench $(BENCH) bin/moonbase $(PEERS)

# Renews the profile that guides the compiler.
profile:
	$(COLLECTOR) go test ./cmd/moonbench -run '^$$' -bench . -benchtime 2s -o bin/moonbench.test -cpuprofile cmd/moonbase/default.pgo

# Rewrites the pages that come from the tables of commands and settings.
docs:
	go test ./server/command ./server/config -run TestReferenceIsUpToDate -reference
