#!/usr/bin/env bash
# Builds mail.cpp three ways: without hints, with LLVM's own pass, and with `coldcall link`. For each it measures, at run
# time, the bytes that get the cold hint and the memory that is touched. Both hinted builds use the cold heap, over jemalloc.
#
# Usage: examples/compare.sh [FOLDER]
# It needs coldcall, clang 22 with lld, llvm-profdata and the MemProf runtime, jemalloc, and jq.
set -euo pipefail

coldcall=${COLDCALL:-coldcall}
cxx=${CXX:-clang++-22}
profdata=${LLVM_PROFDATA:-llvm-profdata-22}
seconds=${MAIL_SECONDS:-4}
scale=${MAIL_SCALE:-20}

examples=$(dirname "$(realpath "$0")")
[[ $coldcall != */* ]] || coldcall=$(realpath "$coldcall")
folder=${1:-$(mktemp -d)}
mkdir -p "$folder"
cd "$folder"

compile=("$cxx" -O2 -gmlt -fdebug-info-for-profiling)
link=("$cxx" -fuse-ld=lld)
# The profiled run lasts two seconds, so cold memory cannot be asked to live for the usual 200.
lifetime=1

echo "Profiling, in $PWD" >&2
"${compile[@]}" -fmemory-profile -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls \
    -fuse-ld=lld -Wl,--build-id "$examples/mail.cpp" -o mail.inst
rm -f mail.raw.*
MEMPROF_OPTIONS=log_path=mail.raw ./mail.inst 2 >/dev/null

echo "Building" >&2
"${compile[@]}" -ffunction-sections -c "$examples/mail.cpp" -o mail.o
"$profdata" merge mail.raw.* --profiled-binary mail.inst -o mail.memprofdata
"${compile[@]}" -flto=thin -fmemory-profile-use=mail.memprofdata \
    -mllvm -memprof-ave-lifetime-cold-threshold=$lifetime -c "$examples/mail.cpp" -o mail.bc.o
llvm_pass=(-O2 -flto=thin)
for option in -enable-memprof-context-disambiguation -supports-hot-cold-new -optimize-hot-cold-new -cold-new-hint-value=0; do
    llvm_pass+=("-Wl,-mllvm,$option")
done

"${compile[@]}" -ffunction-sections -c "$examples/llvm_hints.cpp"
for allocator in count jemalloc; do
    "$coldcall" link "$examples/llvm_hints.yaml" --allocator $allocator -- \
        "${link[@]}" "${llvm_pass[@]}" mail.bc.o llvm_hints.o -ljemalloc -o llvm-$allocator
    "$coldcall" link mail.raw.* mail.inst --cold-lifetime $lifetime --allocator $allocator -- \
        "${link[@]}" mail.o -ljemalloc -o coldcall-$allocator
done
"$coldcall" link "$examples/llvm_hints.yaml" --allocator count -- "${link[@]}" mail.o llvm_hints.o -ljemalloc -o plain-count
"${link[@]}" mail.o -ljemalloc -o plain-jemalloc

echo "Measuring" >&2
print_row() { printf '%-16s %12s %12s %12s\n' "$@"; }
print_row "" "Hinted, MB" "Touched, MB" "Peak, MB"
megabytes='. / 1e5 | round / 10'
for route in "plain:No hints" "llvm:LLVM's pass" "coldcall:coldcall link"; do
    name=${route%%:*}
    "./$name-count" 1 "$scale" 2>&1 >/dev/null | tail -1 >"$name-count.json"
    "$coldcall" measure --skip 1 --json "$name.json" -- "./$name-jemalloc" "$seconds" "$scale" >/dev/null
    hinted=$(jq ".cold_bytes | $megabytes" "$name-count.json")
    touched=$(jq ".commands[0].touched_bytes.median | $megabytes" "$name.json")
    peak=$(jq ".commands[0].peak_bytes.median | $megabytes" "$name.json")
    print_row "${route#*:}" "$hinted" "$touched" "$peak"
done
