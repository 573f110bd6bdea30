#!/usr/bin/env bash
# For a node with real GPUs: runs the service tests on them, over each transport, and then times the main job beside a
# copy within device memory. Arguments go to bench/gpu_job.py.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

install_packages "${build_packages[@]}" g++
install_python_packages tests/requirements.txt
cmake -S . -B build >/dev/null
cmake --build build --target halod --parallel "$(nproc)" >/dev/null

build/halod devices
gpus=$(build/halod devices --json | jq -er 'if .reason then error(.reason) else [.devices[].id] | join(",") end')
for transport in auto ucx; do
    echo "== --transport $transport"
    HALOD_TEST_GPUS=$gpus HALOD_TRANSPORT=$transport pytest tests/service
done
python bench/gpu_job.py "$@"
