# Each target finds the tools that it needs, or installs them.
with = PATH=$$(internal/dev/tools.sh $(1)) && export PATH &&

BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)
export CGO_ENABLED = 0

.PHONY: build install demo test bench lint docs check-docs snapshot

build:
	go build .

install:
	GOBIN="$(BINDIR)" go install .
	"$(BINDIR)/terraform-provider-replication" install-plugin

demo:
	$(call with,postgres terraform) go run ./internal/dev/demo

test:
	$(call with,postgres terraform) go test -timeout 20m $(ARGS) ./...

bench:
	$(call with,postgres terraform) go run ./internal/dev/bench $(ARGS)

lint:
	$(call with,golangci-lint) golangci-lint run ./...
	go vet ./...

docs:
	$(call with,terraform tfplugindocs) internal/dev/docs.sh docs

check-docs:
	$(call with,terraform tfplugindocs) internal/dev/docs.sh dist/docs
	diff -ru docs dist/docs || { echo 'docs/ is stale. Run make docs'; exit 1; }

snapshot:
	$(call with,goreleaser) goreleaser release --snapshot --clean --skip=sign
