PYTHON ?= python3
BIN := .venv/bin
SOURCES := proto kernels models server edge_client
STUBS_TO ?= proto

.PHONY: demo test test-slow lint stubs bundle gpu-figures

demo: .venv/.plain
	$(BIN)/aratlive demo

# The tests start many processes, so they compile the sources once.
test: lint
	$(BIN)/python -m compileall -q $(SOURCES)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 10 -m "not slow"

test-slow: .venv/.dev
	$(BIN)/pytest -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SOURCES)
	$(BIN)/lint-imports

stubs: .venv/.dev
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I proto --python_out=$(STUBS_TO) \
		--grpc_python_out=$(STUBS_TO) --mypy_out=$(STUBS_TO) --mypy_grpc_out=$(STUBS_TO) \
		proto/aratlive/v1/*.proto

bundle: .venv/.dev
	$(BIN)/aratlive rebuild --out models/aratlive/models/bundle

# Run it where `pip install '.[gpu,triton,evaluate]'` has been run, on a machine with an NVIDIA GPU.
gpu-figures:
	$(PYTHON) benchmarks/gpu_kernels.py > benchmarks/results/gpu_kernels.json
	$(PYTHON) benchmarks/gpu_serving.py $(if $(RENDERED),--evaluate $(RENDERED)) > benchmarks/results/gpu_serving.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.plain
