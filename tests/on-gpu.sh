#!/usr/bin/env bash
# For a host with a real GPU: runs the tests on it, and then bench/gpu.py. Arguments go to pytest.
# It needs no network if halod is built (or HALOD names one), and Python has NumPy, SciPy, requests and pytest-xdist.
# HALOD_TEST_UCX names the folder of a UCX with CUDA, if halod's own has none; NVIDIA's libucx wheel is found by itself.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

export HALOD=${HALOD:-$PWD/build/halod}
if [[ ! -x $HALOD ]]; then
    install_packages "${build_packages[@]}"
    cmake -S . -B build -DHALOD_CUDA=ON >/dev/null
    cmake --build build --target halod --parallel "$(nproc)" >/dev/null
fi
python3 -c 'import numpy, requests, scipy, xdist' 2>/dev/null || install_python_packages tests/requirements.txt

"$HALOD" devices
HALOD_TEST_GPUS=$("$HALOD" devices --json | python3 -c '
import json, sys
found = json.load(sys.stdin)
sys.exit(found["reason"] or print(",".join(device["id"] for device in found["devices"])))')
: "${HALOD_TEST_UCX:=$(python3 -c 'import libucx; print(libucx.__path__[0] + "/lib")' 2>/dev/null || true)}"
HALOD_KERNEL_CACHE=$(mktemp -d)
trap 'rm -rf "$HALOD_KERNEL_CACHE"' EXIT
export HALOD_TEST_GPUS HALOD_TEST_UCX HALOD_KERNEL_CACHE

# Most of the time goes to compiling, so several servers share the card.
HALOD_TEST_HARDWARE=1 python3 -m pytest -rsf --numprocesses "$((($(nproc) + 2) / 3))" --dist worksteal \
    tests/gpu/test_{hardware,device_arrays}.py tests/service --ignore=tests/service/test_openapi.py "$@"
(($# > 0)) || python3 bench/gpu.py
