#!/usr/bin/env bash
# Installs what the tests need, and runs them on the optimised build and under ASan and UBSan.
# Arguments go to pytest, as in ./test.sh -k queue
set -euo pipefail
cd "$(dirname "$0")"
source scripts/packages.sh

install_packages "${build_packages[@]}" libcmocka-dev
install_python_packages tests/requirements.txt

skipped=
for preset in release asan; do
    directory=build
    [[ $preset == release ]] || directory=build-$preset
    echo "== $preset"
    cmake --preset "$preset" -DHALOD_CUDA="${HALOD_CUDA:-AUTO}" >/dev/null
    cmake --build "$directory" --parallel "$(nproc)" >/dev/null
    ctest --test-dir "$directory" --output-on-failure --no-tests=error --parallel "$(nproc)"
    HALOD=$directory/halod pytest "$@"
    if [[ ! -e $directory/tests/simulated/libcuda.so.1 ]]; then
        skipped="the GPU back end, whose tests need x86-64 and nvcc 12 or later on the PATH"
        continue
    fi
    transport=nccl
    [[ $preset == release && -e $directory/tests/simulated/libnccl.so.2 ]] || transport=ucx
    echo "== $preset, on simulated GPUs over $transport"
    LD_LIBRARY_PATH=$PWD/$directory/tests/simulated HALOD_SIMULATED_DEVICES=4 HALOD_TEST_GPUS=0,1,2,3 \
        HALOD_TRANSPORT=$transport HALOD=$directory/halod pytest tests/service "$@"
done

if [[ $(uname -m) == x86_64 ]]; then
    echo "== NEON kernels, under emulation"
    install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra \
        -Werror -I. -static -o build/check_kernels_neon tests/unit/check_kernels.c \
        cpu/kernels/{choose,{generic,neon}{,_keys}}.c cpu/prefetcher.c core/{dtype,region,status,summary,text,view}.c -lm
    qemu-aarch64 build/check_kernels_neon
fi
[[ -z $skipped ]] || echo "SKIPPED: $skipped"
