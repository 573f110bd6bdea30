#!/usr/bin/env bash
# Fails if a folder includes a header from its own layer or a higher one. docs/architecture.md has the layers.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A layer=([core]=0 [os]=1 [cpu]=2 [formats]=2 [gpu]=2 [protocol]=2 [store]=2 [transport]=2
    [worker]=3 [server]=3 [api]=4 [cli]=5 [tests]=6)
status=0
while IFS=: read -r file line; do
    from=${file%%/*}
    to=${line#*\"}
    to=${to%%/*}
    if [[ $from != "$to" ]] && ((layer[$to] >= layer[$from])); then
        echo "$file may not include from $to/" >&2
        status=1
    fi
done < <(grep -rI '^#include "[a-z]*/' "${!layer[@]}")
exit "$status"
