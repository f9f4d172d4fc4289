BIN = .venv/bin
PYTHON ?= python$(shell cat .python-version)

.PHONY: example test lint wheel-test validate benchmark

example: .venv/with-nothing
	$(BIN)/argand example heavy-dense > .venv/heavy-dense.toml
	$(BIN)/argand run .venv/heavy-dense.toml

test: .venv/with-test
	$(BIN)/pytest -n 2

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installed as users install it, and run outside the checkout.
wheel-test:
	set -e; away=$$(mktemp -d); trap 'rm -rf $$away' EXIT; \
	$(PYTHON) -m venv $$away/env; $$away/env/bin/pip install --quiet .; cd $$away; \
	env/bin/argand example chain > chain.toml; env/bin/argand run chain.toml --set langevin.time=5

validate: .venv/with-test
	$(BIN)/pytest -n 2 -m long
	$(BIN)/python validation/run.py
	$(BIN)/python validation/verdicts.py --seeds 5 validation/traps.toml
	$(BIN)/python validation/verdicts.py validation/hunt.toml
	$(BIN)/python validation/schemes.py
	$(BIN)/python validation/laboratory.py
	$(BIN)/python validation/matrices.py
	$(BIN)/python validation/reweighting.py
	$(BIN)/python validation/faults.py

benchmark: .venv/with-bench
	$(BIN)/argand bench
	$(BIN)/python benchmarks/step.py
	$(BIN)/python benchmarks/answer.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/formulas.py
	$(BIN)/python benchmarks/checks.py
	$(BIN)/python benchmarks/matrices.py
	$(BIN)/python benchmarks/laboratory.py
	$(BIN)/mpiexec -bind-to core -n 2 $(BIN)/python benchmarks/ranks.py
	$(BIN)/python benchmarks/scaling.py

.venv/with-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.$(if $(filter nothing,$*),,[$*])'
	touch $@
