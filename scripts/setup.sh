#!/usr/bin/env bash
# Create .venv with the locked versions of every extra and development tool.
set -euo pipefail
cd "$(dirname "$0")/.."

# Print an interpreter of version $1, looking on PATH, then in uv's and pyenv's installs.
find_python() {
  local candidate
  for candidate in \
    "python$1" python3 python \
    "$(uv python find --no-project --system "$1" 2>/dev/null)" \
    "${UV_PYTHON_INSTALL_DIR:-$HOME/.local/share/uv/python}"/cpython-"$1".*/bin/python3 \
    "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$1".*/bin/python; do
    # A pyenv shim can be on PATH and still refuse to run.
    if [[ $("$candidate" -V 2>/dev/null) == "Python $1."* ]]; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

if ! .venv/bin/python -V >/dev/null 2>&1; then
  # lerobot needs 3.12, so 3.11 comes last and goes without it.
  python=${PYTHON:-$(find_python 3.12 || find_python 3.13 || find_python 3.11)} || {
    echo "provael needs Python 3.11, 3.12 or 3.13. Install one, or name it: make PYTHON=PATH" >&2
    exit 2
  }
  echo "Creating .venv with $("$python" -V)" >&2
  if command -v uv >/dev/null; then
    uv venv --quiet --clear --seed --python "$python" .venv
  else
    "$python" -m venv --clear .venv || { rm -rf .venv; exit 2; }
  fi
fi

[[ -x .venv/bin/uv ]] || .venv/bin/python -m pip install --quiet "$(grep '^uv==' requirements.lock)"
.venv/bin/uv pip install --quiet --python .venv --compile-bytecode --no-deps \
  --requirement requirements.lock --editable .
