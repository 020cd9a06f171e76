#!/bin/sh
# Runs the runtime's tests for each source:target pair of PostgreSQL versions in PAIRS, with TLS and PgBouncer.
set -eu

bin() { dirname "$(PATH=$(internal/dev/tools.sh "postgres-$1") command -v initdb)"; }

status=0
for pair in ${PAIRS:-14:14 15:15 16:16 17:17 18:18 14:18 18:14}; do
  echo "PostgreSQL ${pair%:*} to ${pair#*:}"
  source=$(bin "${pair%:*}") target=$(bin "${pair#*:}")
  TEST_SOURCE_BIN=$source TEST_TARGET_BIN=$target go test -tags matrix -count 1 -timeout 30m -run "${RUN:-.}" ./internal/engine || status=1
done
exit "$status"
