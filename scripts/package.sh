#!/usr/bin/env bash
# Builds halod's .deb for this release of Debian or Ubuntu, and prints its path. With nvcc on the PATH it serves GPUs,
# and with micromamba too it brings a UCX with CUDA.
# Usage: scripts/package.sh [BUILD_DIR (build-package)] [OUTPUT_DIR (BUILD_DIR)]
set -euo pipefail
top=$(realpath "$(dirname "$0")/..")
build=$(realpath -m "${1:-$top/build-package}")
output=$(realpath -m "${2:-$build}")
cd "$top"
source scripts/packages.sh

{
    install_packages "${build_packages[@]}" dpkg-dev file ibverbs-providers librdmacm1
    [[ -e $build/CPackConfig.cmake ]] || cmake -S . -B "$build"
    cmake --build "$build" --target halod --parallel "$(nproc)"
    if [[ -e $build/kernel_headers.c ]] && ! scripts/fetch-ucx.sh "$build"; then
        echo "The package will use the distribution's UCX, which cannot send from a GPU's memory."
    fi
    cpack --config "$build/CPackConfig.cmake" -B "$output"
} >&2
version=$("$build/halod" --version)
echo "$output/halod_${version#halod }_$(dpkg --print-architecture).deb"
