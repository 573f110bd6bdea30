#!/usr/bin/env bash
# The formatters, linters and type checkers.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

install_packages "${build_packages[@]}" clang-format clang-tidy git libcmocka-dev shellcheck
install_python_packages scripts/requirements.txt
cmake --preset release >/dev/null

tracked() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

tracked '*.c' '*.h' '*.inc' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
jq -j '.[].file | select(test("[.]cu?$") and (test("/build/") | not)) + "\u0000"' build/compile_commands.json |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy -p build --quiet 2> >(grep -v 'warnings\? generated' >&2)
tracked '*.sh' .ci/run | xargs -0 shellcheck --external-sources
ruff check --quiet
ruff format --quiet --diff
mypy
scripts/check-layers.sh
echo "The linters found nothing."
