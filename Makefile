export TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/delayer
export PATH := $(TOOLS)/bin:$(HOME)/.cargo/bin:$(PATH)
TARGET := $(or $(CARGO_TARGET_DIR),target)
# PROFILE=dev builds far sooner, for work on anything but speed.
PROFILE ?= release
BUILT := $(TARGET)/$(PROFILE:dev=debug)
PHP := php -d extension=$(CURDIR)/dist/delayer.so

.PHONY: thinkphp build-php build demo test lint test-rust test-php bench chart setup clean
.NOTPARALLEL:

build: build-php

build-php: setup-build
	cargo build --locked --profile $(PROFILE) -p delayer-php
	install -D $(BUILT)/libdelayer_php.so dist/delayer.so

demo: setup-demo build-php
	scripts/with-redis $(PHP) examples/close-order.php

test: lint test-rust test-php

lint: setup-test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	phpcs -q </dev/null
	MAGO_LOG=warn mago analyze

test-rust: setup-test
	cargo test --locked --workspace --exclude delayer-php

test-php: setup-test build thinkphp
	$(PHP) -d memory_limit=1G $$(command -v phpunit) $(ARGS)

bench: setup-bench build thinkphp
	npm --prefix bench install --silent --no-package-lock || echo "BullMQ could not be installed"
	$(PHP) -d memory_limit=2G bench/run.php $(ARGS)

chart:
	php bench/chart.php docs/performance.md >docs/speed.svg

# The real framework, for the tests and the benchmark of the think-queue drivers.
thinkphp:
	@[ -n "$$DELAYER_THINK_VENDOR" ] || timeout 300 composer install --quiet --no-interaction -d examples/thinkphp \
	  || echo "SKIPPING the ThinkQueue suite: Composer could not install ThinkPHP, and DELAYER_THINK_VENDOR is not set"

setup: setup-test

# Each door adds its own steps to build, lint and test.
include $(wildcard */rules.mk)

setup-%:
	@scripts/setup $*

clean:
	rm -rf dist $(TARGET) bench/node_modules
