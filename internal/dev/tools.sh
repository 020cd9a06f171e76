#!/bin/sh
# Finds each named tool or installs it, and prints a PATH that has them all.
# Usage: PATH=$(internal/dev/tools.sh postgres terraform golangci-lint tfplugindocs)
set -eu

# Servers cannot run as root, so root's tools must be readable by others.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
tools=${REPLICATION_TOOLS:-$cache/terraform-provider-replication}
umask 022

have() { command -v "$1" >/dev/null 2>&1; }
say() { echo "tools: $*" >&2; }
fail() { say "$*"; exit 1; }
can_administer() { [ "$(id -u)" = 0 ] || have sudo; }
administer() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
conda=$(command -v micromamba || command -v mamba || command -v conda || true)

# conda-forge comes first because it needs no root and starts no service.
from_conda() {
  [ -n "$conda" ] || return 1
  say "installing $2 from conda-forge into $tools"
  # Its package cache is often private, so the files are copied and not linked.
  CONDA_ALWAYS_COPY=true MAMBA_ALWAYS_COPY=true "$conda" create -y -q -p "$tools/$1" --override-channels -c conda-forge "$2" >&2
}

from_go() {
  say "building $1 into $tools"
  GOBIN=$tools/bin go install "$1" >&2
}

from_apt() {
  # Without this the package would create a cluster and leave it running.
  setting=/etc/postgresql-common/createcluster.d/terraform-provider-replication.conf
  administer mkdir -p "${setting%/*}"
  echo 'create_main_cluster = false' | administer tee "$setting" >/dev/null
  status=0
  administer apt-get update -qq && administer env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" || status=$?
  administer rm "$setting"
  return "$status"
}

# locate_postgres puts a server of version 14 or later first on the PATH.
locate_postgres() {
  for initdb in "$(command -v initdb || true)" "$tools/postgres/bin/initdb" /usr/lib/postgresql/*/bin/initdb \
    /usr/pgsql-*/bin/initdb /opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb; do
    [ -x "$initdb" ] || continue
    major=$("$initdb" --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
    if [ "$major" -ge 14 ]; then
      [ "$initdb" = "$(command -v initdb || true)" ] || PATH=${initdb%/*}:$PATH
      return 0
    fi
  done
  return 1
}

need_postgres() {
  locate_postgres && return
  if from_conda postgres postgresql=18; then :
  elif have brew; then brew install postgresql@18 >&2
  elif have apt-get && can_administer; then from_apt postgresql >&2
  elif have dnf && can_administer; then administer dnf install -y postgresql-server postgresql-contrib >&2
  fi
  locate_postgres || fail "cannot install PostgreSQL. Install version 14 or later and put initdb on the PATH, or install micromamba"
}

need_terraform() {
  PATH=$PATH:$tools/terraform/bin
  have terraform || install_terraform
}

# Only from 1.14 does Terraform list the provider's actions and list resources.
need_recent_terraform() {
  PATH=$tools/terraform/bin:$PATH
  recent() { env CHECKPOINT_DISABLE=1 terraform version 2>/dev/null | grep -Eq '^Terraform v1\.(1[4-9]|[2-9][0-9])'; }
  recent || install_terraform
  recent || fail "the docs need Terraform 1.14 or later. Put it first on the PATH"
}

install_terraform() {
  if from_conda terraform 'terraform>=1.14'; then :
  elif have brew; then brew install hashicorp/tap/terraform >&2
  else
    # Distributions do not package it, so HashiCorp's own installer fetches it.
    from_go github.com/hashicorp/hc-install/cmd/hc-install@v0.9.2
    mkdir -p "$tools/terraform/bin"
    "$tools/bin/hc-install" install -version 1.15.5 -path "$tools/terraform/bin" terraform >&2 ||
      fail "cannot install Terraform. Install version 1.11 or later, or install micromamba"
  fi
}

# For what conda-forge lacks. The package must not start a service.
need_debian() {
  PATH=$PATH:/usr/sbin
  have "$1" && return
  have apt-get && can_administer || fail "cannot install $1. Install it and put it on the PATH"
  [ -x /usr/sbin/policy-rc.d ] || ! [ -d /run/systemd/system ] || fail "installing $1 would start its service. Install it yourself"
  from_apt "$@" >&2
}

PATH=$tools/bin:$PATH
for tool; do
  case $tool in
    postgres | terraform | recent_terraform) "need_$tool" ;;
    postgres-*)
      [ -x "$tools/$tool/bin/initdb" ] || from_conda "$tool" "postgresql=${tool#*-}" || fail "cannot install $tool. Install micromamba"
      PATH=$tools/$tool/bin:$PATH ;;
    pgbouncer) need_debian "$tool" ;;
    golangci-lint) [ -x "$tools/bin/$tool" ] || from_go github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 ;;
    tfplugindocs) [ -x "$tools/bin/$tool" ] || from_go github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v0.25.0 ;;
    goreleaser)
      PATH=$PATH:$tools/goreleaser/bin
      have goreleaser || from_conda goreleaser goreleaser || from_go github.com/goreleaser/goreleaser/v2@v2.17.0 ;;
    *) fail "unknown tool $tool" ;;
  esac
done
echo "$PATH"
