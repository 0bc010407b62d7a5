# Needs Python 3.11 to 3.13 (PYTHON=path chooses one). scripts/setup installs the rest.
BIN = .venv/bin
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST = pytest -q -n 2 --dist loadfile

.PHONY: demo test test-long test-lowest lint install programs pins

demo: install
	$(BIN)/outfold run configs/train.yaml
	$(BIN)/outfold predict out/credit/model data/credit_later.csv --id application --out out/predictions.csv

test: programs
	$(ONE_THREAD) $(BIN)/$(PYTEST)

# On the lowest versions that pyproject.toml allows. Needs uv.
test-lowest: programs
	uv venv --quiet --clear --python 3.11 .cache/lowest
	uv pip install --quiet --python .cache/lowest --compile-bytecode --resolution lowest-direct \
		--all-extras --requirement pyproject.toml --editable .
	$(ONE_THREAD) .cache/lowest/bin/$(PYTEST)

test-long: programs
	$(BIN)/pytest -q -m long

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Where Python may not write bytecode, each process would otherwise compile the source anew.
install: .venv/installed
	$(BIN)/python -m compileall -q src flows tasks

programs: install
	scripts/setup programs

.venv/installed: pyproject.toml requirements.txt
	scripts/setup python
	touch $@

pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.txt
