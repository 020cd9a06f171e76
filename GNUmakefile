# Each target finds the tools that it needs, or installs them.
with = PATH=$$(internal/dev/tools.sh $(1)) && export PATH &&

BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)
export CGO_ENABLED = 0

.PHONY: build install demo test soak test-matrix fuzz bench lint docs check-docs snapshot

build:
	go build .

install:
	GOBIN="$(BINDIR)" go install .
	"$(BINDIR)/terraform-provider-replication" install-plugin

demo:
	$(call with,postgres terraform) go run ./internal/dev/demo

# The cache cannot see that the command-line tests build the binary.
test:
	$(call with,postgres terraform) go test -count 1 -timeout 20m $(ARGS) ./...

soak:
	$(call with,postgres terraform) TEST_FAULTS=$${TEST_FAULTS:-1000} go test -timeout 3h -count 1 -v -run TestSoak ./internal/cli

test-matrix:
	$(call with,postgres terraform pgbouncer) internal/dev/matrix.sh

fuzz:
	for each in pg/FuzzName spec/FuzzParameters spec/FuzzSchedule capture/FuzzDecoder bundle/FuzzReader; do \
	  go test -run '^$$' -fuzz $${each#*/} -fuzztime $${FUZZTIME:-1m} -fuzzminimizetime 100x ./internal/$${each%/*} || exit; \
	done

bench:
	$(call with,postgres terraform) go run ./internal/dev/bench $(ARGS)

lint:
	$(call with,golangci-lint) golangci-lint run ./...
	go vet ./...

docs:
	$(call with,recent_terraform tfplugindocs) internal/dev/docs.sh docs

check-docs:
	$(call with,recent_terraform tfplugindocs) internal/dev/docs.sh dist/docs
	diff -ru docs dist/docs || { echo 'docs/ is stale. Run make docs'; exit 1; }

snapshot:
	$(call with,goreleaser) goreleaser release --snapshot --clean --skip=sign
