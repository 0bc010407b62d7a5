#!/usr/bin/env bash
# In a fresh clone: `make demo`. Then, with only the declared dependencies left, every command
# in an empty folder, installed from a wheel and from a git URL. Needs uv. PYTHON picks the version.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git clone --quiet "$checkout" "$scratch/clone"
make -C "$scratch/clone" demo
uv build --quiet --wheel --out-dir "$scratch/dist" "$scratch/clone"
rm -r "$scratch"/clone/{src,flows,tasks}
bin="$scratch/clone/.venv/bin"

for source in "$scratch"/dist/*.whl "git+file://$checkout"; do
    echo "== $source"
    uv pip install --quiet --python "$bin/python" --exact --reinstall-package outfold "$source"
    cd "$(mktemp -d "$scratch/empty földer XXXX")"
    "$bin/python" "$scratch/clone/benchmarks/every_command.py"
done
