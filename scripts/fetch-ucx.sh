#!/usr/bin/env bash
# Puts conda-forge's UCX, which has CUDA and RDMA, in BUILD_DIR/ucx. `cmake --install` and the .deb of a build for GPUs
# then bring it along. A distribution's UCX cannot send from a GPU's memory, and NVIDIA's wheels have no RDMA.
# Usage: scripts/fetch-ucx.sh [BUILD_DIR (build)]
set -euo pipefail
# The RDMA modules of later releases need a newer rdma-core than Debian 12 has. CUDA 12 runs on later drivers too.
packages=(ucx=1.19.1 cuda-cudart cuda-version=12)
target=${1:-build}/ucx

[[ $(cat "$target/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "fetch-ucx.sh: there is no program micromamba; install it, and put it on the PATH" >&2
    exit 1
fi
mkdir -p "$(dirname "$target")"
work=$(realpath "$(mktemp -d "$target-XXXXXX")")
trap 'rm -rf "$work"' EXIT
# UCX also looks for modules and settings under the prefix that it was installed for, so that is one of root's.
micromamba create --quiet --yes --prefix "$work/conda" --relocate-prefix /usr/lib/halod \
    --override-channels --channel conda-forge "${packages[@]}" </dev/null >/dev/null

mkdir -p "$work"/ucx/{lib/ucx,licenses,driver-stubs}
cp -L "$work"/conda/lib/{libuc[mpst].so.0,libcudart.so.12} "$work/ucx/lib"
cp -L "$work"/conda/lib/ucx/libuc[mt]_*.so.0 "$work/ucx/lib/ucx"
strip --strip-debug "$work"/ucx/lib/{,ucx/}libuc*.so.0
for name in ucx cuda-cudart; do
    cp -r "$(jq -r .extracted_package_dir "$work/conda/conda-meta/$name"-[0-9]*.json)/info/licenses" "$work/ucx/licenses/$name"
done
# dpkg-shlibdeps fails on a library that it cannot find, and the driver's are only where there is a GPU.
for name in libcuda.so.1 libnvidia-ml.so.1; do
    cc -shared -x c /dev/null -Wl,-soname,"$name" -o "$work/ucx/driver-stubs/$name"
done
echo "${packages[*]}" >"$work/ucx/packages"
rm -rf "$target"
mv "$work/ucx" "$target"
