#!/bin/sh
# Generates the docs into the directory $1.
set -eu
# Left to itself, tfplugindocs passes the user's own Terraform settings on.
TF_CLI_CONFIG_FILE=/dev/null CHECKPOINT_DISABLE=1 tfplugindocs generate --provider-name replication --rendered-website-dir "$1"
