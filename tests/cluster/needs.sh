# shellcheck shell=bash
install_packages iproute2 ibverbs-providers librdmacm1
scripts/fetch-ucx.sh build || skip "the tests on a UCX with CUDA, which micromamba would install"
((EUID == 0)) || skip "the tests on several hosts, whose network namespaces need root"
