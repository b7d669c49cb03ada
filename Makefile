PYTHON ?= python3
VENV := .venv
STUBS_VENV := .venv-stubs
STUBS_OUT ?= proto

.PHONY: demo test test-full lint stubs

demo: $(VENV)/.base
	$(VENV)/bin/dnn demo

test: $(VENV)/.test
	$(VENV)/bin/pytest -q -n 2 -m "not full"

# Needs the public data sets (DNN_TEST_DATA, or ../shared/data) and grpcurl.
test-full: $(VENV)/.test
	$(VENV)/bin/pytest -q -m full

lint: $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

stubs: $(STUBS_VENV)/.ready
	$(STUBS_VENV)/bin/python -m grpc_tools.protoc -Iproto --python_out=$(STUBS_OUT) --pyi_out=$(STUBS_OUT) \
		--grpc_python_out=$(STUBS_OUT) dnn_api/v1/dnn.proto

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
$(STUBS_VENV)/.ready:
	$(PYTHON) -m venv $(STUBS_VENV)
	$(STUBS_VENV)/bin/pip install -q grpcio-tools==1.76.0
	touch $@
