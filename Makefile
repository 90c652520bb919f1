# Every target installs what it needs under .cache/ and needs no root.
PYTHON ?= python3
CACHE := $(CURDIR)/.cache
VENV := $(CACHE)/venv
LAB := $(VENV)/bin/python -m lab
# More workers than two cores, because each spends part of its time waiting. A file's tests share one lab.
PYTEST := $(LAB) sandbox -- pytest --dist loadfile
INSTALL := $(VENV)/bin/python -m pip install --quiet --constraint lab/requirements/constraints.txt

export PATH := $(VENV)/bin:$(PATH)

.PHONY: demo lab test test-all test-unit test-vm bench deploy docs manual lint clean

demo: $(CACHE)/run.stamp
	@$(LAB) demo

lab: $(CACHE)/run.stamp
	@$(LAB) shell

test: $(CACHE)/dev.stamp
	$(LAB) install --for-tests
	$(VENV)/bin/python -m lab.environments
	$(PYTEST) --numprocesses 4 -m "not slow" $(PYTEST_ARGS)

test-all: test
	$(PYTEST) --numprocesses 3 -m slow $(PYTEST_ARGS)

test-unit: $(CACHE)/dev.stamp
	$(LAB) sandbox -- pytest tests/unit $(PYTEST_ARGS)

test-vm: $(CACHE)/dev.stamp
	$(LAB) install-vm
	$(LAB) sandbox -- pytest tests/vm $(PYTEST_ARGS)

bench: $(CACHE)/dev.stamp
	@$(LAB) bench $(BENCH)

deploy: $(CACHE)/dev.stamp
	$(VENV)/bin/python -m lab.deploy

docs: $(CACHE)/dev.stamp
	$(VENV)/bin/python -m lab.reference

manual: $(CACHE)/dev.stamp
	@$(LAB) manual

lint: $(CACHE)/dev.stamp
	ruff check
	ruff format --check
	$(LAB) lint

clean:
	rm -rf $(CACHE)

$(CACHE)/run.stamp: requirements.txt lab/requirements/run.txt lab/requirements/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@# Debian's Python has no ensurepip unless python3-venv is installed; its pip can do the same job.
	@$(PYTHON) -m venv $(VENV) >/dev/null || { \
		$(PYTHON) -m venv --without-pip $(VENV) && $(PYTHON) -m pip --python $(VENV)/bin/python install --quiet pip; } || { \
		echo "This Python has neither ensurepip nor pip. Install one, such as the package python3-venv."; exit 1; }
	$(INSTALL) --requirement lab/requirements/run.txt
	@touch $@

$(CACHE)/dev.stamp: $(CACHE)/run.stamp lab/requirements/dev.txt
	$(INSTALL) --requirement lab/requirements/dev.txt
	@touch $@
