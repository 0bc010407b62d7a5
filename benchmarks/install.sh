#!/usr/bin/env bash
# In a fresh clone: `make demo`. Then, with only the declared dependencies left, train and predict
# in an empty folder, installed from a wheel and from a git URL. Needs uv. PYTHON picks the version.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git clone --quiet "$checkout" "$scratch/clone"
make -C "$scratch/clone" demo
uv build --quiet --wheel --out-dir "$scratch/dist" "$scratch/clone"
mv "$scratch/clone/data" "$scratch/data"
rm -r "$scratch"/clone/{src,flows,tasks}
bin="$scratch/clone/.venv/bin"

for source in "$scratch"/dist/*.whl "git+file://$checkout"; do
    echo "== $source"
    uv pip install --quiet --python "$bin/python" --exact --reinstall-package outfold "$source"
    cd "$(mktemp -d "$scratch/empty földer XXXX")"
    "$bin/outfold" train "$scratch/data/credit.csv" --target Status --models linear,lda --register r
    "$bin/outfold" predict models:/r/1 "$scratch/data/credit_later.csv" --out predictions.csv
    head -2 predictions.csv
done
