PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = -q --numprocesses logical --maxprocesses 4 --dist loadfile
TUTORIAL = docs/tutorial.ipynb

.PHONY: run test test-newest test-oldest test-windows lint bench bench-commands bench-busy gpu figures

run: $(VENV)/.installed
	$(BIN)/d2l-softmax compare $(ARGS)

test: $(VENV)/.with-test
	$(BIN)/pytest $(PYTEST) $(ARGS)

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Each builds a new environment, and removes it afterwards.
test-newest:
	$(call afresh,)

test-oldest:
	$(call afresh,$$(sed -n '1,/^lint/s/^ *"\(.*\)>=\(.*\)"$(comma)$$/\1==\2.*/p' pyproject.toml))

test-windows:
	tests/windows/run.sh $(PYTEST) $(ARGS)

comma = ,
afresh = env=$$(mktemp -d) && trap 'rm -r $$env' EXIT && $(PYTHON) -m venv $$env && \
	$$env/bin/pip install -e '.[test]' $(1) && $$env/bin/pytest $(PYTEST) $(ARGS)

bench: $(VENV)/.with-bench
	$(BIN)/python benchmarks/against_peers.py $(ARGS)

bench-commands: $(VENV)/.installed
	$(BIN)/python benchmarks/commands.py $(ARGS)

bench-busy: $(VENV)/.installed
	$(BIN)/python benchmarks/busy.py $(ARGS)

gpu: $(VENV)/.with-test
	$(BIN)/python benchmarks/gpu/report.py $(ARGS)

figures: $(VENV)/.with-test
	runs=$$(mktemp -d) && trap 'rm -r $$runs' EXIT && \
	$(BIN)/d2l-softmax compare --data fashion-mnist --out $$runs && \
	$(BIN)/d2l-softmax plot $$runs --out docs/figures/compare.png && \
	for name in templates steps softmax losses regularisation; do \
		$(BIN)/d2l-softmax plot $$runs --figure $$name --out docs/figures/$$name.png || exit; \
	done
	$(BIN)/python -c "import nbclient, nbformat as f; book = f.read('$(TUTORIAL)', 4); \
	f.write(nbclient.execute(book, record_timing=False), '$(TUTORIAL)')"

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.with-%: $(VENV)/.installed
	$(BIN)/pip install -e '.[$*]'
	touch $@
