#!/usr/bin/env bash
# Runs the tests on the CPU, setting them up first if need be. Arguments go to pytest.
set -euo pipefail
EXTRAS=test
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
cd "$root"
exec "$venv/bin/python" -m pytest -q -n auto --maxprocesses 4 --dist loadgroup "$@"
