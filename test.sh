#!/usr/bin/env bash
# Installs what the tests need, and runs them on the optimised build, under ASan and UBSan, and under TSan.
# Arguments go to pytest, as in ./test.sh -k queue
set -euo pipefail
cd "$(dirname "$0")"
source scripts/packages.sh

install_packages "${build_packages[@]}" libcmocka-dev
install_python_packages tests/requirements.txt tests/*/requirements.txt
for needs in tests/*/needs.sh; do
    # shellcheck source=/dev/null
    source "$needs"
done

stage() {
    echo "== $1 (after $SECONDS s)"
}

build() {
    cmake --preset "$1" -DHALOD_CUDA="$3" >/dev/null
    cmake --build "$2" --parallel "$(nproc)" "${@:4}" >/dev/null
}

# Status 5 means that the arguments have left this stage no test. Tests spend much of their time waiting.
arguments=("$@")
run_pytest() {
    local status=0
    HALOD=$1/halod pytest --numprocesses "$(($(nproc) + 1))" --dist worksteal "${@:2}" "${arguments[@]}" || status=$?
    ((status == 0 || (status == 5 && ${#arguments[@]} > 0)))
}

for preset in release asan; do
    directory=build
    selection=()
    [[ $preset == release ]] || directory=build-$preset selection=(-m "not release_only" --one-in=4)
    stage "$preset"
    build "$preset" "$directory" "${HALOD_CUDA:-AUTO}"
    ctest --test-dir "$directory" --output-on-failure --no-tests=error --parallel "$(nproc)"
    run_pytest "$directory" "${selection[@]}"
    if [[ ! -e $directory/tests/simulated/libcuda.so.1 ]]; then
        skip "the GPU back end ($preset), whose tests need x86-64 and nvcc 12 or later on the PATH"
        continue
    fi
    transport=nccl
    [[ $preset == release && -e $directory/tests/simulated/libnccl.so.2 ]] || transport=ucx
    selection=(-m "not release_only and not slow_to_simulate" --one-in=4)
    # The simulator is slow under ASan, where tests/gpu has just run seeded jobs with every filter.
    [[ $preset == release ]] ||
        selection=(-m "not release_only and not large" --one-in=12 --ignore=tests/service/test_{filters,queue,sharing}.py
            --ignore=tests/service/test_{filter_options,map,reduce}.py)
    stage "$preset, on simulated GPUs over $transport"
    LD_LIBRARY_PATH=$PWD/$directory/tests/simulated HALOD_SIMULATED_DEVICES=4 HALOD_TEST_GPUS=0,1,2,3 \
        HALOD_TRANSPORT=$transport run_pytest "$directory" "${selection[@]}" tests/service
done

stage tsan
build tsan build-tsan OFF --target halod
UCX_MEM_EVENTS=no run_pytest build-tsan -m "not release_only and not large" --one-in=2 \
    tests/service/test_{cluster,queue,sharing}.py tests/api/test_{events,monitoring}.py \
    tests/cluster/test_joining.py tests/reliability/test_{chaos,damage,restart}.py

stage fuzzers
tests/fuzz/run.sh

if [[ $(uname -m) == x86_64 ]]; then
    stage "NEON kernels, under emulation"
    install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    mkdir -p build/neon
    printf '%s\n' cpu/kernels/{{neon,generic}{,_keys},choose}.c cpu/prefetcher.c tests/unit/check_kernels.c \
        core/{array/{region,view},base/{status,text},map/node,numerics/{dtype,summary}}.c |
        xargs -P "$(nproc)" -I {} env -C build/neon aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE -O3 -ffp-contract=off \
            -fno-math-errno -fno-trapping-math -Wall -Wextra -Werror -I../.. -c ../../{}
    aarch64-linux-gnu-gcc -static -o build/neon/check_kernels build/neon/*.o -lm
    qemu-aarch64 build/neon/check_kernels
fi
stage passed
((${#skipped[@]} == 0)) || printf 'SKIPPED: %s\n' "${skipped[@]}"
