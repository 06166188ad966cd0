#!/usr/bin/env bash
# Times `--allocator jemalloc` against jemalloc alone. It needs a C++ compiler and jemalloc.
set -euo pipefail
cd "$(dirname "$0")"

cxx=${CXX:-c++}
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$cxx" -O2 -fPIC -fno-builtin -x c -c ../src/native/allocator/c/jemalloc.c -o "$folder/jemalloc.o"
"$cxx" -O2 -std=c++17 -fsized-deallocation allocator.cpp "$folder/jemalloc.o" -ljemalloc -ldl -o "$folder/allocator"
"$folder/allocator"
