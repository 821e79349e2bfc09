.PHONY: build-server

build: build-server

build-server: setup-build
	cargo build --locked --profile $(PROFILE) -p delayer-server
	install -D $(BUILT)/delayer dist/delayer
