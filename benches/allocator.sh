#!/usr/bin/env bash
# Holds the cold heap against the C library's allocator and jemalloc, in programs that `coldcall link` has made.
# It needs coldcall, a C compiler and jemalloc, and exits with 1 if a figure is over its limit.
set -euo pipefail
cd "$(dirname "$0")"

coldcall=${COLDCALL:-coldcall}
cc=${CC:-cc}
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

"$cc" -O2 -fno-builtin -ffunction-sections -c allocator/workloads.c -o "$folder/workloads.o"
"$cc" -O2 allocator/compare.c -o "$folder/compare"
status=0
for library in c jemalloc; do
    link=("$cc" "$folder/workloads.o" "-l$library" -pthread -o)
    "${link[@]}" "$folder/plain"
    "$coldcall" link --clone-everything --hint-everything 0 -- "${link[@]}" "$folder/hinted" 2>"$folder/log" || { cat "$folder/log"; exit 1; }
    "$folder/compare" "$library" "$folder/plain" "$folder/hinted" || status=1
done
exit $status
