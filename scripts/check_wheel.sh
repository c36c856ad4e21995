#!/usr/bin/env bash
# Build the wheel, install it with no extras, and play a run from an empty folder.
# Usage: scripts/check_wheel.sh [PYTHON]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.venv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" build --quiet --python "$root/.venv" --out-dir "$scratch/dist" "$root"
"$uv" venv --quiet --python "${1:-$root/.venv/bin/python}" "$scratch/venv"
"$uv" pip install --quiet --python "$scratch/venv" --constraint "$root/requirements.lock" \
  "$scratch"/dist/*.whl

mkdir "$scratch/empty"
cd "$scratch/empty"
export MUJOCO_GL=disable PATH=$scratch/venv/bin:$PATH
python -m provael seeds=1 hydra.run.dir=reach
provael suite=humanoid seeds=1 tasks=0 tracking.enabled=false
provael verify reach
test -s outputs/mlflow.db

status=0
provael suite=libero 2>error.txt || status=$?
test "$status" = 2
grep -F '[libero]' error.txt
echo "The wheel works on $(python -V)."
