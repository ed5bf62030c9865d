name: ci
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - uses: mamba-org/setup-micromamba@v2
      # The end-to-end tests make network and mount namespaces, which takes root.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
  vulnerabilities:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      # This downloads Go's vulnerability database, so it is no part of .ci/run.
      - run: go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./...
