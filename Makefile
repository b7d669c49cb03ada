PYTHON ?= python3
VENV := .venv
STUBS_VENV := .venv-stubs
OUTSIDE := --ignore tests/deploy --ignore tests/cluster
STUBS_OUT ?= proto

.PHONY: demo test test-full test-cluster lint lint-page stubs bench

demo: $(VENV)/.base
	$(VENV)/bin/dnn demo

test: $(VENV)/.test
	$(VENV)/bin/pytest -q -n 2 -m "not full" $(OUTSIDE)

# Needs the public data sets (DNN_TEST_DATA, or ../shared/data), grpcurl, Prometheus, nginx, PostgreSQL,
# SeaweedFS, LibreOffice, Node.js, Chromium and the Hugging Face Hub.
test-full: $(VENV)/.test node_modules/.ready .venv-torch/.ready
	$(VENV)/bin/pytest -q -n 2 -m "full and not alone" $(OUTSIDE)
	$(VENV)/bin/pytest -q -m alone $(OUTSIDE)

# A real Ray cluster, in a private network namespace because Ray listens on every interface.
test-cluster: $(VENV)/.lint
	$(VENV)/bin/python tests/encoders/download.py
	unshare --map-root-user --net --pid --fork --mount-proc sh -c 'ip link set lo up && $(VENV)/bin/pytest -q tests/cluster'

lint: $(VENV)/.lint lint-page
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# The page's types come from a real server's description of itself.
lint-page: $(VENV)/.test node_modules/.ready
	mkdir -p node_modules/.cache
	$(VENV)/bin/python -m tests.http.describe >node_modules/.cache/openapi.json
	npx openapi-typescript node_modules/.cache/openapi.json -o node_modules/.cache/openapi.d.ts
	npx tsc
	npx biome ci --error-on-warnings

stubs: $(STUBS_VENV)/.ready
	$(STUBS_VENV)/bin/python -m grpc_tools.protoc -Iproto --python_out=$(STUBS_OUT) --pyi_out=$(STUBS_OUT) \
		--grpc_python_out=$(STUBS_OUT) --plugin=$(STUBS_VENV)/bin/protoc-gen-mypy_grpc \
		--mypy_grpc_out=quiet:$(STUBS_OUT) dnn_api/v1/dnn.proto
	$(STUBS_VENV)/bin/python -m grpc_tools.protoc -Iproto --python_out=$(STUBS_OUT) --pyi_out=$(STUBS_OUT) \
		dnn_api/oip/open_inference.proto

# Each peer has an environment of its own. Serving also needs h2load (Debian: nghttp2-client).
bench: $(VENV)/.test .venv-sklearn/.ready .venv-torch/.ready .venv-jax/.ready .venv-mlserver/.ready \
	.venv-statsforecast/.ready
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(VENV)/bin/python -m benchmarks.speed $(ONLY)

NEEDS_sklearn := scikit-learn==1.9.*
NEEDS_torch := torch==2.13.0 numpy onnxruntime transformers
NEEDS_statsforecast := statsforecast
NEEDS_jax := jax==0.10.*
# pip finds no matching set of MLServer's OpenTelemetry packages unless it is told one.
NEEDS_mlserver := mlserver==1.7.1 mlserver-sklearn==1.7.1 catboost uvloop==0.21.0 \
	opentelemetry-instrumentation-fastapi==0.58b0 opentelemetry-instrumentation-grpc==0.58b0

node_modules/.ready: package.json
	npm install --silent --no-audit --no-fund
	touch $@

.venv-%/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q $(NEEDS_$*)
	touch $@

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q -e .
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(VENV)/bin/pip install -q -e ".[test]"
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(VENV)/bin/pip install -q -e ".[lint]"
	touch $@

# The generator's version becomes every user's minimum. These stubs load on protobuf 6 and 7.
NEEDS_stubs := grpcio-tools==1.76.0 mypy-protobuf==5.1.0
