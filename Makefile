# Each target installs what it needs into .venv.
PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := $(CURDIR)/.venv/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check
PROJECTS := pyproject.toml example_project/pyproject.toml

.PHONY: demo demo-regression model test lint benchmarks

demo: .venv/demo-installed
	@"$(BIN)/python" example_project/demo.py

demo-regression: .venv/demo-installed
	@"$(BIN)/python" example_project/demo_regression.py

model:
	example_project/local_model/serve.sh $(SIZE)

test: .venv/test-installed
	"$(BIN)/pytest" -q -n auto --maxprocesses=4

lint: .venv/test-installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	cd example_project && "$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-logo

benchmarks: .venv/test-installed
	for name in projection checks streams replay observation trials startup proxy \
		concurrency scaling audit; do \
		"$(BIN)/python" -m tests.benchmarks.$$name || exit; done

.venv/created:
	@$(PYTHON) -m venv .venv
	@$(INSTALL) "pip>=25.1"
	@touch $@

.venv/demo-installed: .venv/created $(PROJECTS) Makefile
	@echo "Installing into .venv ..."
	@$(INSTALL) -e ".[hypothesis,html,prices]" -e example_project
	@touch $@

.venv/test-installed: .venv/created $(PROJECTS) Makefile
	$(INSTALL) -e ".[anthropic,langgraph,hypothesis,html,prices]" -e example_project \
		--group test --group lint
	touch $@ .venv/demo-installed
