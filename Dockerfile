# PHP with the extension, and the server: docker build --build-arg PHP_VERSION=8.3 -t delayer .
ARG PHP_VERSION=8.3
FROM rust:1.95-bookworm AS rust

FROM php:${PHP_VERSION}-cli-bookworm AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /src
COPY . .
RUN make build-php build-server && DESTDIR=/out packaging/install install php server

FROM php:${PHP_VERSION}-cli-bookworm
COPY --from=build /out/ /
RUN useradd --system --create-home --home-dir /var/lib/delayer delayer
USER delayer
WORKDIR /var/lib/delayer
ENTRYPOINT ["delayer"]
