# A tag such as 0.2.0 makes a draft release. PIE looks for its archive by the tag, so tags have no "v".
name: Release

on:
  push:
    tags: ['[0-9]+.[0-9]+.[0-9]+']

permissions:
  contents: read

jobs:
  package:
    strategy:
      matrix:
        debian: [bookworm, trixie]
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:${{ matrix.debian }}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$PWD"
      - name: Build the packages, and run each outside the checkout
        run: make test-packages
      - name: Check that the tag is the version
        run: test -f "dist/packages/php_delayer-$GITHUB_REF_NAME-src.tgz"
      - name: Tell the two Debians' packages apart
        run: for deb in dist/packages/*.deb; do mv "$deb" "${deb%.deb}_${{ matrix.debian }}.deb"; done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.debian }}-${{ matrix.runner }}
          path: dist/packages

  release:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Gather one of each
        run: mkdir packages && for build in built/*; do cp "$build"/*[.-]* packages/; done && cd packages && sha256sum -- * >../SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes packages/* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
