#!/usr/bin/env bash
# Runs tests and prints how much of each package of the product they cover. Every test counts
# for every package, and so do the programs that a test builds and runs.
#
# Usage: test/cover.sh DIR PACKAGE... [FLAG OF GO TEST...]
# It leaves DIR/cover.out, for `go tool cover`.
set -euo pipefail

mkdir -p "${1:?usage: test/cover.sh DIR PACKAGE... [FLAG...]}"
dir=$(cd "$1" && pwd)
shift
counters=$dir/counters
rm -rf "$counters"
mkdir "$counters"

module=$(go list -m)
product=$(go list ./... | grep -v "^$module/test/" | paste -s -d , -)

# GOFLAGS also reaches the `go build` that a test runs.
GOFLAGS="$(go env GOFLAGS) -cover -coverpkg=$product"
export GOFLAGS

# go test points GOCOVERDIR at a folder that it deletes afterwards, so -exec sets it again.
# sed drops its percentages, which ignore the programs, and its warnings about packages that no test imports.
status=0
go test -count=1 -timeout 60m -exec "env 'GOCOVERDIR=$counters'" "$@" -args -test.gocoverdir="$counters" 2>&1 |
	sed -E '/^warning: no packages being tested depend on/d; s/[[:space:]]+coverage: .*//' || status=$?

go tool covdata textfmt -i "$counters" -o "$dir/cover.out"
echo
# A line of the profile is FILE:RANGE STATEMENTS COUNT.
awk -v module="$module/" '
	NR > 1 {
		package = substr($1, length(module) + 1)
		sub(/\/[^\/]*$/, "", package)
		statements[package] += $2
		all += $2
		if ($3 > 0) { covered[package] += $2; allCovered += $2 }
	}
	END {
		for (package in statements) printf "%5.1f%%  %s\n", 100 * covered[package] / statements[package], package | "sort -k 2"
		close("sort -k 2")
		printf "%5.1f%%  of %d statements\n", 100 * allCovered / all, all
	}
' "$dir/cover.out"
exit "$status"
