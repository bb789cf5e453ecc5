#!/usr/bin/env bash
# Runs the jaxgen command from this checkout, setting it up first if need be.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
exec "$venv/bin/jaxgen" "$@"
