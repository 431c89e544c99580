PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench lock

demo: .venv/runtime
	$(BIN)/clickrank demo demo-output

test: .venv/dev
	$(BIN)/pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every figure in docs/benchmarks.md. It takes some hours, and needs ../shared/data, Java, wrk, GNU time and 12 GB of disk.
BENCH := $(BIN)/python -m benchmarks
PEERS := .bench/peers/bin/python
bench: .venv/dev .bench/ready
	for suite in evidence features real expedia purchases methods; do $(BENCH).accuracy $$suite || exit; done
	$(BENCH).training
	$(BENCH).scoring
	$(BENCH).startup
	$(BENCH).bias_accuracy 20000 --only target
	$(BENCH).bias_accuracy 30000 --seeds 10
	$(BENCH).bias_peers $(PEERS) 9000
	$(BENCH).bias_peers $(PEERS) 9000 --seeds 10
	$(BENCH).bias_peers $(PEERS) 9000 --seeds 10 --bumpy
	$(BENCH).metrics
	$(BENCH).lift
	$(BENCH).choice --seeds 10
	$(BENCH).rankers
	$(BENCH).linear_speed --peers $(PEERS)
	$(BENCH).neural corrections --worlds 2
	$(BENCH).neural expedia
	$(BENCH).neural habits --worlds 1
	for suite in training positions ids; do $(BENCH).neural_speed $$suite --rechub $(PEERS) || exit; done
	$(BENCH).reading
	$(BENCH).serving
	$(BENCH).scale .bench/logs
	$(BENCH).scale_spark --lists 25000
	$(BENCH).shapes --faces python --sizes usual tenfold --only read_log fit predict rank
	$(BENCH).shapes --faces cli server --sizes tiny usual tenfold --shapes plain

.bench/ready: benchmarks/peers.txt
	$(PYTHON) -m venv .bench/peers
	$(PEERS) -m pip install -q -r benchmarks/peers.txt
	touch $@

lock: .venv/dev
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@ .venv/runtime
