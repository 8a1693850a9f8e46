#!/usr/bin/env bash
# Installs the programs that pip cannot: `pdf` for the product, `tests` for its tests.
# Where it may not install them, it prints the one command that does.
set -euo pipefail
cd "$(dirname "$0")/.."

debian() {
  command -v apt-get >/dev/null || return 1
  local missing=() package
  for package in "$@"; do
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" != 0 ]; then
    echo "Please run: sudo apt-get install ${missing[*]}" >&2
    return 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

case "$1" in
pdf)
  debian libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core ||
    .venv/bin/python -c 'import weasyprint' >/dev/null 2>&1 || {
    command -v apt-get >/dev/null ||
      echo "Please install Pango: 'brew install pango', or 'sudo dnf install pango'" >&2
    exit 1
  }
  ;;
tests)
  # A test whose program is missing is skipped, but fails in CI.
  debian chromium postgresql strace || true
  if [ ! -x .cache/verapdf/bin/verapdf ] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$PWD/.cache/verapdf" --channel conda-forge verapdf
  fi
  ;;
esac
