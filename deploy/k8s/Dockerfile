# From the top of the checkout: docker build -f deploy/k8s/Dockerfile -t halod .
# One image serves GPUs and CPUs. It is on CUDA 12, since CUDA 13 needs driver 580.
ARG CUDA_VERSION=12.8.1

FROM nvidia/cuda:${CUDA_VERSION}-devel-ubuntu24.04 AS ucx
# The distribution's UCX cannot send from GPU memory.
ARG UCX_VERSION=1.18.1
ARG UCX_SHA256=8018dd75f11b5e8d6e57dcdb5b798d2c1f000982c353efde1f3170025c6c3b4c
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    ca-certificates curl libibverbs-dev libnuma-dev librdmacm-dev make pkg-config
WORKDIR /src/ucx
RUN curl -fsSL -o /tmp/ucx.tar.gz \
        "https://github.com/openucx/ucx/releases/download/v${UCX_VERSION}/ucx-${UCX_VERSION}.tar.gz" \
    && echo "${UCX_SHA256}  /tmp/ucx.tar.gz" >/tmp/ucx.sha256 && sha256sum --check /tmp/ucx.sha256 \
    && tar -xzf /tmp/ucx.tar.gz --strip-components=1 \
    && ./contrib/configure-release --prefix=/opt/halod --disable-static \
        --with-cuda=/usr/local/cuda --with-verbs --with-rdmacm --without-go --without-java \
    && make -j"$(nproc)" && make install-strip \
    && test -e /opt/halod/lib/ucx/libuct_cuda.so

FROM ucx AS build
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /src/halod
COPY scripts/packages.sh scripts/
RUN source scripts/packages.sh && install_packages "${build_packages[@]/libucx-dev/make}"
COPY . .
ENV PKG_CONFIG_PATH=/opt/halod/lib/pkgconfig LD_LIBRARY_PATH=/opt/halod/lib
RUN cmake -S . -B build -DHALOD_CUDA=ON && cmake --build build --target halod --parallel "$(nproc)" \
    && install -s build/halod /opt/halod/bin/ \
    && cp -L "/usr/lib/$(uname -m)-linux-gnu/libnccl.so.2" /opt/halod/lib/ \
    && cp -a /usr/local/cuda/lib64/libnvrtc.so.* /usr/local/cuda/lib64/libnvrtc-builtins.so.* /opt/halod/lib/ \
    && deploy/k8s/runtime-packages.sh /opt/halod/bin/halod /opt/halod/lib/ucx/*.so >/opt/halod/packages

FROM nvidia/cuda:${CUDA_VERSION}-base-ubuntu24.04
COPY --from=build /opt/halod/packages /opt/halod/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs -a /opt/halod/packages apt-get install -y --no-install-recommends \
        ca-certificates ibverbs-providers \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/halod --create-home halod
COPY --from=build /opt/halod /opt/halod
ENV PATH=/opt/halod/bin:/usr/local/nvidia/bin:/usr/sbin:/usr/bin:/sbin:/bin
# GKE mounts the driver at /usr/local/nvidia.
ENV LD_LIBRARY_PATH=/opt/halod/lib:/usr/local/nvidia/lib64:/usr/local/cuda/lib64
# A pod sees the GPUs that it asks for. The base image would show all of them to one that asks for none.
ENV NVIDIA_VISIBLE_DEVICES=void
USER 10001:10001
EXPOSE 8787
ENTRYPOINT ["halod"]
CMD ["--help"]
