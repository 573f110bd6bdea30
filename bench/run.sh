#!/usr/bin/env bash
# Installs the peers, builds halod, and measures them side by side. Run it on a machine that is otherwise idle.
# It exits with 1 if a target is missed. --help lists its options.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

install_packages "${build_packages[@]}" gdal-bin
install_python_packages bench/requirements.txt
cmake -S . -B build >/dev/null
cmake --build build --target halod bench_copy --parallel "$(nproc)" >/dev/null
exec python bench/suites.py "$@"
