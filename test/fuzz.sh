#!/usr/bin/env bash
# Runs every fuzz target of the packages in turn, since go test fuzzes only one at a time.
# It goes on after a failure, and lists the failed targets at the end.
#
# Usage: test/fuzz.sh TIME PACKAGE...
set -euo pipefail

time=${1:?usage: test/fuzz.sh TIME PACKAGE...}
shift

# Reading the source is much faster than `go test -list`, which links every package's tests.
files=$(go list -f '{{range .TestGoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}
{{end}}{{range .XTestGoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}
{{end}}' "$@")

count=0 failed=
while read -r package file; do
	[ -n "$file" ] || continue
	for target in $(sed -nE 's/^func (Fuzz[[:alnum:]_]*)\(.*\*testing\.F\).*/\1/p' "$file"); do
		count=$((count + 1))
		echo "== $package $target"
		go test -run '^$' -fuzz "^$target\$" -fuzztime "$time" "$package" </dev/null || failed+="$package $target"$'\n'
	done
done <<<"$files"

if [ "$count" -eq 0 ]; then
	echo "there is no fuzz target in $*" >&2
	exit 1
fi
if [ -n "$failed" ]; then
	printf 'These fuzz targets failed:\n%s' "$failed" >&2
	exit 1
fi
echo "Fuzz targets that passed: $count"
