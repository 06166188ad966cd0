#!/usr/bin/env bash
# The CPU time of a program that does little but allocate, under `coldcall record`, MemProf and heaptrack.
# Each figure is the median of its ratios to the plain run just before it, and includes the profiler's own processes.
# It needs coldcall, clang 22 with the MemProf runtime, and heaptrack.
set -euo pipefail
source=$(dirname "$(realpath "$0")")/recorder.c
coldcall=${COLDCALL:-coldcall}
[[ $coldcall != */* ]] || coldcall=$(realpath "$coldcall")
cc=${CC:-clang-22}
rounds=5
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

"$cc" -O2 -gmlt "$source" -o plain
"$cc" -O2 -gmlt -fmemory-profile -fno-omit-frame-pointer "$source" -o instrumented

cpu_seconds() {
    local TIMEFORMAT='%U %S'
    { time "$@" >log 2>&1; } 2>seconds || { cat log >&2; exit 1; }
    awk '{ print $1 + $2 }' seconds
}

compare() {
    local name=$1 plain profiled
    shift
    for _ in $(seq $rounds); do
        plain=$(cpu_seconds ./plain)
        profiled=$(cpu_seconds "$@")
        awk "BEGIN { print $profiled / $plain }"
    done >ratios
    sort -g ratios | awk -v name="$name" '{ all[NR] = $1 } END { printf "%-16s %5.2f  (%.2f to %.2f)\n", name, all[(NR + 1) / 2], all[1], all[NR] }'
}

compare "coldcall record" "$coldcall" record -- ./plain
compare MemProf ./instrumented
compare heaptrack heaptrack --output trace ./plain
