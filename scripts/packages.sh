# shellcheck shell=bash
# Sourced, from the top of the checkout, by the scripts that need something installed.

# shellcheck disable=SC2034
build_packages=(ca-certificates cmake curl gcc jq libc6-dev libcurl4-gnutls-dev libexpat1-dev libgnutls28-dev libhwloc-dev
    libicu-dev libjansson-dev libmicrohttpd-dev libseccomp-dev libsqlite3-dev libucx-dev libxxhash-dev make pkg-config
    libblosc-dev libcfitsio-dev libdeflate-dev libgdal-dev libhdf5-dev libisal-dev libnetcdf-dev libpng-dev libtiff-dev
    libzstd-dev zlib1g-dev)

# What could not be tested here. test.sh ends with the list.
skipped=()
skip() {
    skipped+=("$1")
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    local missing=() as_root=() package
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so install your system's versions of: ${missing[*]}" >&2
        return 0
    fi
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" \
        >/dev/null
}

# Installs requirements files into .venv, and puts that first on the PATH.
install_python_packages() {
    install_packages python3-venv
    [[ -x .venv/bin/pip ]] || /usr/bin/python3 -m venv .venv
    .venv/bin/pip install --quiet --disable-pip-version-check "${@/#/--requirement=}"
    PATH=$PWD/.venv/bin:$PATH
}

# Installs conda-forge packages into .venv-NAME, and puts that last on the PATH. Usage: NAME PACKAGE...
install_conda_programs() {
    local prefix=$PWD/.venv-$1
    shift
    if [[ ! -d $prefix/bin ]]; then
        if ! command -v micromamba >/dev/null; then
            skip "the tests that need $*, unless those are on the PATH; micromamba would install them"
            return
        fi
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
    fi
    PATH=$PATH:$prefix/bin
}

# Puts nvcc on the PATH, from NVIDIA's own wheels if the machine has no toolkit.
install_cuda_compiler() {
    install_packages g++
    command -v nvcc >/dev/null && return
    install_python_packages scripts/cuda-requirements.txt
    PATH=$(echo "$PWD"/.venv/lib/python3*/site-packages/nvidia/cu13/bin):$PATH
}
