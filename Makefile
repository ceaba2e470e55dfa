# The interpreter that .venv is made from: `make repro PYTHON=python3.12`.
PYTHON ?= python3
# Activated, since DVC's stages run whichever `python` is on the path.
IN_VENV = . .venv/bin/activate &&

.PHONY: repro concerts test lint install experiments mlflow parameters lock

repro: install
	$(IN_VENV) dvc repro
	$(MAKE) concerts

# The walkthrough of docs/concerts.md, on rendered tapes. It is done again only after the code has changed.
concerts: reports/demo_concerts/export/xlsx/catalogue.xlsx
reports/demo_concerts/export/xlsx/catalogue.xlsx: $(shell find naghma -name '*.py') | install
	$(IN_VENV) python -m naghma.datasets.demo.concerts data/demo_concerts
	$(IN_VENV) naghma label data/demo_concerts/tapes --labels data/demo_concerts/labels.csv --out reports/demo_concerts \
		--set features.pretrained=none
	$(IN_VENV) naghma export reports/demo_concerts --format xlsx

test: install
	$(IN_VENV) pytest

lint: install node_modules/.installed
	$(IN_VENV) ruff check
	$(IN_VENV) ruff format --check
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports
	npx biome ci --error-on-warnings

# Biome, which lints and formats the review page's script. `npx biome check --write` puts right what it can.
node_modules/.installed: package.json package-lock.json
	npm ci --no-audit --no-fund
	touch $@

# One column for each study's accuracy, and one for each parameter that differs. `make experiments ARGS=--all-commits`.
PARAMETERS = run$$|preset|seed|(studies|fetch|catalog|features|train_encoder|propagate|train_ssa|audit|evaluate|report)\.
experiments: install
	@$(IN_VENV) dvc exp show --only-changed --keep '\S+ accuracy$$' --drop '(?!Experiment|State|$(PARAMETERS))' $(ARGS)

# The variables keep the server from calling out, and from starting workers that nothing here uses.
mlflow: install
	mkdir -p mlflow
	@$(IN_VENV) MLFLOW_TRACKING_URI= python -m naghma.steps.track http://127.0.0.1:5000
	$(IN_VENV) MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
		mlflow ui --backend-store-uri sqlite:///mlflow/mlflow.db --workers 1

# Rewrites docs/parameters.md, and resets all of params.yaml but its studies.
parameters: install
	$(IN_VENV) python -m naghma.settings.reference

# Needs uv. Pins that still fit pyproject.toml are kept, unless UV_FLAGS=--upgrade.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate --quiet \
		--custom-compile-command "make lock" --output-file requirements.lock $(UV_FLAGS)

install: .venv/.installed

# pip takes a half-written package for a whole one, so an install that did not finish starts afresh.
.venv/.installed: requirements.lock pyproject.toml
	if [ -e .venv/.installing ]; then rm -rf .venv/bin .venv/lib; fi
	mkdir -p .venv && touch .venv/.installing
	[ -x .venv/bin/python ] || $(PYTHON) -m venv .venv
	@.venv/bin/python -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Set PYTHON to Python 3.11 or later")'
	.venv/bin/python -m pip install --no-deps --requirement requirements.lock
	.venv/bin/python -m pip install --no-deps --no-build-isolation --editable .
	mv .venv/.installing $@
