PYTHON ?= python3
BIN := .venv/bin
SOURCES := proto kernels models server edge_client
STUBS_TO ?= proto
GPU_HOST ?= build/gpu-host

.PHONY: demo test test-slow lint stubs bundle gpu-figures gpu-kit gpu-kit-rehearsal

demo: .venv/.plain
	$(BIN)/aratlive demo

# The tests start many processes, so they compile the sources and the stages once.
test: lint
	$(BIN)/python -m compileall -q $(SOURCES)
	$(BIN)/aratlive fetch
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 10 -m "not slow"

test-slow: .venv/.dev
	$(BIN)/pytest -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SOURCES) benchmarks/gpu_kit
	$(BIN)/lint-imports

stubs: .venv/.dev
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I proto --python_out=$(STUBS_TO) \
		--grpc_python_out=$(STUBS_TO) --mypy_out=$(STUBS_TO) --mypy_grpc_out=$(STUBS_TO) \
		proto/aratlive/v1/*.proto

bundle: .venv/.dev
	$(BIN)/aratlive rebuild --out models/aratlive/models/bundle

# Run it where `pip install '.[triton]'` has been run, on a machine with an NVIDIA GPU.
gpu-figures:
	$(PYTHON) -m benchmarks.gpu_kit.run --trials tests/data/rendered --out benchmarks/results/gpu $(KIT_OPTIONS)

gpu-kit: .venv/.plain
	$(BIN)/python -m benchmarks.gpu_kit.build build/gpu-kit.tar

gpu-kit-rehearsal: gpu-kit $(GPU_HOST)/.ready
	benchmarks/gpu_kit/rehearse.sh build/gpu-kit.tar $(GPU_HOST)/bin/python build/gpu-rehearsal $(KIT_OPTIONS)

# Stands in for the GPU host. It takes 6 GB, since torchvision's wheel needs torch's CUDA build.
$(GPU_HOST)/.ready: benchmarks/gpu_kit/host-packages.txt
	test -x $(GPU_HOST)/bin/python || micromamba create --yes --quiet --prefix $(abspath $(GPU_HOST)) \
		--channel conda-forge python=3.12 pip
	$(GPU_HOST)/bin/python -m pip install --quiet --requirement $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.plain
