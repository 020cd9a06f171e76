version: "2"
run:
  build-tags: [matrix]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point down this list: no package at or below a level may import that level.
    depguard:
      rules:
        provider-cli:
          files: ["**/provider/*", "**/cli/*", "**/worker/*", "**/engine/*", "**/install/*", "**/twoway/*", "**/bundle/*", "**/load/*", "**/compare/*", "**/capture/*", "**/scope/*", "**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/provider$
            - pkg: terraform-provider-replication/internal/cli$
        worker:
          files: ["**/worker/*", "**/engine/*", "**/install/*", "**/twoway/*", "**/bundle/*", "**/load/*", "**/compare/*", "**/capture/*", "**/scope/*", "**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/worker$
        engine:
          files: ["**/engine/*", "**/install/*", "**/twoway/*", "**/bundle/*", "**/load/*", "**/compare/*", "**/capture/*", "**/scope/*", "**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/engine$
        install:
          files: ["**/install/*", "**/twoway/*", "**/bundle/*", "**/load/*", "**/compare/*", "**/capture/*", "**/scope/*", "**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/install$
        twoway-bundle:
          files: ["**/twoway/*", "**/bundle/*", "**/load/*", "**/compare/*", "**/capture/*", "**/scope/*", "**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/twoway$
            - pkg: terraform-provider-replication/internal/bundle$
        load-compare:
          files: ["**/load/*", "**/compare/*", "**/capture/*", "**/scope/*", "**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/load$
            - pkg: terraform-provider-replication/internal/compare$
        capture-scope:
          files: ["**/capture/*", "**/scope/*", "**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/capture$
            - pkg: terraform-provider-replication/internal/scope$
        read-write:
          files: ["**/read/*", "**/write/*", "**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/read$
            - pkg: terraform-provider-replication/internal/write$
        batch-catalog:
          files: ["**/batch/*", "**/catalog/*", "**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/batch$
            - pkg: terraform-provider-replication/internal/catalog$
        schema:
          files: ["**/schema/*", "**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/schema$
        spec:
          files: ["**/spec/*", "**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/spec$
        pg-progress:
          files: ["**/pg/*", "**/progress/*", "!$test"]
          deny:
            - pkg: terraform-provider-replication/internal/pg$
            - pkg: terraform-provider-replication/internal/progress$
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [terraform-provider-replication]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
