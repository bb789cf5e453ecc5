# Sourced by the other scripts: makes .venv on first use, and again when setup.cfg changes.
# Set EXTRAS to install extras, such as "test" or "cuda", and PYTHON to choose the interpreter.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
  local candidate
  for candidate in ${PYTHON:-python3 python python3.14 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "jaxgen needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
  return 2
}

stamp=$venv/installed-${EXTRAS:-core}
if ! cmp -s "$root/setup.cfg" "$stamp"; then
  echo "Setting up $venv, which takes a minute or two." >&2
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    python=$(find_python)
    "$python" -m venv "$venv"
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --editable "$root${EXTRAS:+[$EXTRAS]}" >&2
  cp "$root/setup.cfg" "$stamp"
  cp "$root/setup.cfg" "$venv/installed-core"
fi
