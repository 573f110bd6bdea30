#!/usr/bin/env bash
# Fails if a folder includes a header from one beside or above it, or has too many entries to list on one screen.
set -euo pipefail
cd "$(dirname "$0")/.."

# Each order lists its layers from the bottom up, and commas join the folders of one layer. "." stands for the files of
# the parent itself. Where an order leaves it out, those files hold shared state and wiring, and are open both ways.
declare -A orders=(
    [.]="core os cpu,formats,gpu,protocol,store,transport server,worker api cli tests"
    [core]="base numerics array map,meaning plan .,ops"
    [os]=". files,net process"
    [cpu]="kernels,stages map,rank"
    [gpu]="kernels codegen absent,runtime"
    [formats]="io objectstore vfs . cf,chunks,npy read collection,write fits,netcdf,publish,text geo tiff zarr"
    [transport]=". nccl"
    [server]="catalog,cluster,files arrays jobs transfer requests"
    [worker]="memory benchmark,lending,pass"
    [api]=". routes"
    [cli]="commands"
)
most_entries=32

declare -A layer
for parent in "${!orders[@]}"; do
    number=0
    for folders in ${orders[$parent]}; do
        for folder in ${folders//,/ }; do
            layer[$parent/$folder]=$number
        done
        number=$((number + 1))
    done
done

status=0
fail() {
    echo "$1" >&2
    status=1
}

# Takes a file, a header that it includes, and the two folders in which their paths part.
check() {
    local file=$1 header=$2 from=$3 to=$4 folder
    for folder in "$from" "$to"; do
        if [[ ! -v layer[$folder] ]]; then
            [[ $folder == */. ]] || fail "$folder has no layer; add it to $0"
            return
        fi
    done
    [[ $from == "$to" ]] || ((layer[$to] < layer[$from])) || fail "$file may not include $header"
}

while IFS=: read -r file header; do
    from=${file%/*}/. to=${header%/*}/.
    if [[ ${from%%/*} != "${to%%/*}" ]]; then
        check "$file" "$header" "./${from%%/*}" "./${to%%/*}"
    elif [[ $file != tests/* ]]; then
        check "$file" "$header" "${from%"/${from#*/*/}"}" "${to%"/${to#*/*/}"}"
    fi
done < <(git grep --untracked '^#include "[a-z]*/' -- '*.[ch]' '*.inc' '*.cu' '*.cuh' | sed 's/#include "\([^"]*\)".*/\1/')

while read -r count folder; do
    ((count <= most_entries)) || fail "$folder has $count entries; sort them into folders"
done < <(git ls-files | awk -F/ '{ p = "."; for (i = 1; i <= NF; i++) { print p, $i; p = p "/" $i } }' |
    sort -u | cut -d' ' -f1 | uniq -c)
exit "$status"
