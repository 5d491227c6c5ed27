PYTHON ?= python3
VENV ?= .venv
# A folder of public corpora, laid out as docs/corpora.md says. Tests that need it skip without it.
DATA ?=
# The corpus folder for tables and figures; without one they use the simulated corpus.
CORPUS ?=
# More flags for them, such as --config.speaker_column=group or --seeds=2.
OPTIONS ?=
OUT ?= results/$(if $(CORPUS),$(shell basename "$(CORPUS)"),simulated)

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PEERS := $(VENV)/.peers
SWEEP = --out="$(OUT)" --config.data="$(CORPUS)" $(OPTIONS)
TABLES = $(BIN)/python -m madjax.experiments.tables $(SWEEP)
NEEDS_DATA = $(if $(DATA),,$(error set DATA to the folder of public corpora; see docs/corpora.md))

.PHONY: setup peers demo test lint table2 table3 ranking figures ablation tables tables-affects
.PHONY: bench bench-accelerator bench-accuracy bench-aggregation bench-extraction bench-ratings bench-training
.NOTPARALLEL:

setup: $(INSTALLED)

$(INSTALLED): setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@

# PyTorch, transformers and crowd-kit: references for tests and rivals for benchmarks.
peers: $(PEERS)

$(PEERS): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable ".[peers]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/python -m madjax.experiments.demo

test: $(INSTALLED)
	MADJAX_DATA="$(DATA)" $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

# mypy follows the installed layout, in which data_tools and experiments are inside madjax.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R madjax build/typed && cp -R data_tools experiments build/typed/madjax
	$(BIN)/mypy build/typed/madjax benchmarks

table2 table3 ranking figures: $(INSTALLED)
	$(TABLES) $@

ablation: $(INSTALLED)
	$(BIN)/python -m madjax.experiments.ablation $(SWEEP)

tables: $(INSTALLED) $(if $(DATA),tables-affects)
	$(TABLES) table2 table3 ranking figures
	$(if $(DATA),,@echo "The affects paper's tables need its votes: set DATA (docs/corpora.md).")

tables-affects: $(INSTALLED)
	$(NEEDS_DATA)$(BIN)/python -m madjax.experiments.affects "$(DATA)/upstream/duan" --out=results/affects

bench: $(PEERS) bench-training $(if $(DATA),bench-extraction)
	$(BIN)/python -m benchmarks.aggregation_speed
	$(BIN)/python -m benchmarks.gp_speed $(if $(DATA),--data="$(DATA)")

# Labels, predictions and shares from votes with features, beside peers.
bench-accuracy: $(PEERS)
	$(NEEDS_DATA)$(BIN)/python -m benchmarks.accuracy "$(DATA)"
	$(BIN)/python -m benchmarks.accuracy_speech "$(DATA)"

# Accuracy against gold.
bench-aggregation: $(PEERS)
	$(NEEDS_DATA)$(BIN)/python -m benchmarks.aggregation "$(DATA)"

# A GPU's or TPU's results beside the CPU's, and its times beside PyTorch's.
bench-accelerator: $(PEERS)
	$(BIN)/python -m benchmarks.accelerator

bench-ratings: $(PEERS)
	$(NEEDS_DATA)$(BIN)/python -m benchmarks.ratings "$(DATA)"
	$(BIN)/python -m benchmarks.ratings_learning "$(DATA)"
	$(BIN)/python -m benchmarks.ratings_speed

bench-training: $(PEERS)
	$(BIN)/python -m benchmarks.training

bench-extraction: $(PEERS)
	$(NEEDS_DATA)$(BIN)/python -m benchmarks.extraction "$(DATA)"
	$(BIN)/python -m benchmarks.extraction "$(DATA)" --parts video --formats 360x288 --minutes 1 10
