PYTHON ?= python3
BIN := .venv/bin
PROVIDERS := tests/server/providers

.PHONY: install demo test lint docs bench

install: .venv/installed

.venv/installed: pyproject.toml requirements/dev.txt requirements/docs.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements/dev.txt -r requirements/docs.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: install
	mkdir -p build
	$(BIN)/manchot simulate examples/headlines.toml --report build/demo.html

# OpenFeature's own providers. Without npm, their tests are skipped.
$(PROVIDERS)/node_modules/.package-lock.json: $(PROVIDERS)/package-lock.json
	if command -v npm >/dev/null; then cd $(PROVIDERS) && npm ci --silent; fi

test: install $(PROVIDERS)/node_modules/.package-lock.json
	$(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every page is read anew, or a second build would pass over the first one's warnings.
docs: install
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/docs

# The peers get an environment of their own, so that the tests never depend on them.
.venv-peers/installed: pyproject.toml requirements/dev.txt requirements/peers.txt requirements/data.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r requirements/dev.txt -r requirements/peers.txt
	.venv-peers/bin/python -m pip install --quiet --no-deps -r requirements/data.txt --editable .
	touch $@

bench: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks $(ONLY)
