BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test quick lint setup bench wheel lock ui docs
run: $(READY)  ## A first result. Pass overrides as ARGS="seeds=10".
	@$(BIN)/python -m provael $(ARGS)

# The tests start hundreds of workers, and some environments keep Python from caching its bytecode.
# Huge pages spare LIBERO most of its page faults.
test: $(READY)
	@$(BIN)/python -m compileall -q provael
	GLIBC_TUNABLES=glibc.malloc.hugetlb=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

# Those of these files that play no run, and so need no worker, simulator or model.
QUICK := acceptance compare curves endpoints false_passes features_meet harm machine markdown merge \
	placement reading rounds scenes scoring sequential stats stopping verdict
quick: $(READY)
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "not plays" $(QUICK:%=tests/test_%.py) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy provael
	$(BIN)/lint-imports --no-logo

setup: $(READY)

bench: $(READY)  ## Choose parts with ARGS="throughput step gym one_episode forecast scale rounds memory".
	$(BIN)/python benchmarks/speed.py $(ARGS)

docs: $(READY)  ## Write the API reference again, from the docstrings.
	$(BIN)/python scripts/api_reference.py > docs/api.md

wheel: $(READY)  ## Build the wheel and try it alone, outside the checkout.
	bash scripts/check_wheel.sh

ui: $(READY)  ## Browse the runs in MLflow, on this machine only.
	@echo 'Open http://127.0.0.1:5000/#/experiments/1/runs?workflowType=machine_learning'
	MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
		$(BIN)/mlflow server --host 127.0.0.1 --workers 1 --backend-store-uri sqlite:///outputs/mlflow.db

# Both OpenCV builds install `cv2`, over each other. The lock keeps the one that needs no display.
lock: $(READY)
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-emit-package opencv-python --no-header --no-annotate \
		--output-file requirements.lock

$(READY): requirements.lock pyproject.toml
	@bash scripts/setup.sh
	@touch $@
