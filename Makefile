# Each target makes its own virtual environment, from the file of the same name in requirements/.
PYTHON ?= python3
VENVS ?= .venvs
LLAMA ?= $(HOME)/.cache/wholestream/llama-9222
OLLAMA ?= $(HOME)/.cache/wholestream/ollama-0.24
FUZZ_SECONDS ?= 600
MATRIX = test-oldest test-openai2 test-openai3
PARALLEL ?= -n auto --maxprocesses 4
WITHOUT_SDK = tests/markup tests/text tests/wires tests/engine/test_fast_path.py

.PHONY: demo test test-slow lint test-live $(MATRIX) test-install bench bench-outages fuzz docs chromium
.PRECIOUS: $(VENVS)/%/ready

demo: $(VENVS)/demo/ready
	@$(<D)/bin/wholestream demo

test: $(VENVS)/test/ready
	$(<D)/bin/pytest -q -m 'not slow'

# The property tests run again here, with all their examples.
test-slow: $(VENVS)/test/ready
	$(<D)/bin/pytest -q $(PARALLEL) -m 'slow or hypothesis' --hypothesis-profile=thorough

lint: $(VENVS)/test/ready
	$(<D)/bin/ruff check
	$(<D)/bin/ruff format --check
	$(<D)/bin/mypy
	$(<D)/bin/lint-imports --no-cache

# test-oldest leaves no folder out, since it also pins msgspec, jiter, anyio, wrapt and regex.
test-openai2 test-openai3: LEFT_OUT = $(WITHOUT_SDK)
$(MATRIX): test-%: $(VENVS)/%/ready
	! $(<D)/bin/python -c 'import httpx, httpx2' 2>/dev/null # each has only its SDK's HTTP library
	$(<D)/bin/pytest -q $(PARALLEL) -m 'not sweep' $(addprefix --ignore=,$(LEFT_OUT))

# The frameworks leave their sockets to the garbage collector, which pytest would count as a failure.
test-live: $(VENVS)/live/ready $(VENVS)/proxy/ready $(LLAMA)/bin/llama-server $(OLLAMA)/bin/ollama chromium
	LLAMA_SERVER=$(LLAMA)/bin/llama-server OLLAMA=$(OLLAMA)/bin/ollama LITELLM=$(VENVS)/proxy/bin/litellm \
		$(<D)/bin/pytest -q $(PARALLEL) --dist loadgroup -p no:unraisableexception tests/live

test-install:
	PYTHON=$(PYTHON) bash .ci/install-check

bench: $(VENVS)/bench/ready
	$(<D)/bin/python -m benchmarks $(ARGS)

bench-outages: $(VENVS)/live/ready
	$(<D)/bin/python -m benchmarks.outages

fuzz: $(VENVS)/fuzz/ready
	mkdir -p .fuzz/corpus
	$(<D)/bin/python -m fuzz.target .fuzz/corpus tests/cases -dict=fuzz/words.dict -max_len=3000 \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=1024 -artifact_prefix=.fuzz/

docs: $(VENVS)/docs/ready
	PATH="$(abspath $(<D))/bin:$$PATH" zensical build --clean --strict

$(VENVS)/%/ready: requirements/%.txt requirements/common.txt pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

$(LLAMA)/bin/llama-server:
	@command -v micromamba >/dev/null || { echo "make test-live needs micromamba, to install llama.cpp"; exit 1; }
	micromamba create --yes --quiet --prefix $(LLAMA) --channel conda-forge 'llama.cpp=9222=cpu*'

$(OLLAMA)/bin/ollama:
	@command -v micromamba >/dev/null || { echo "make test-live needs micromamba, to install Ollama"; exit 1; }
	micromamba create --yes --quiet --prefix $(OLLAMA) --channel conda-forge 'ollama=0.24.*=cpu*'

chromium:
	@command -v chromium >/dev/null || { apt-get update -qq && apt-get install -qq chromium; } \
		|| { echo "make test-live needs chromium on PATH"; exit 1; }
