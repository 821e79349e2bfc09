.PHONY: build-server

build: build-server

build-server: setup-build
	cargo build --locked --release -p delayer-server
	install -D $(TARGET)/release/delayer dist/delayer
