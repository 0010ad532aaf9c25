# One image for the controller, the agents and the admission check. From the repository's root:
#
#   docker build -f configs/Dockerfile -t fleetvet .
#
# With the GPU workers, add:
#
#   --build-arg BUILD_BASE=nvidia/cuda:12.9.1-cudnn-devel-ubuntu24.04
#   --build-arg RUN_BASE=nvidia/cuda:12.9.1-cudnn-runtime-ubuntu24.04
#
# A controller on Kubernetes also needs a Linux kubectl that suits the cluster:
#
#   --build-context kubectl=FOLDER-THAT-HOLDS-IT

# Both must be the same release of Debian or Ubuntu.
ARG BUILD_BASE=debian:12-slim
ARG RUN_BASE=debian:12-slim

FROM scratch AS kubectl

FROM ${BUILD_BASE} AS build
SHELL ["/bin/bash", "-euo", "pipefail", "-c"]
WORKDIR /source
COPY scripts/packages.sh scripts/
RUN . scripts/packages.sh && install_packages "${build_packages[@]}"
COPY . .
RUN cmake --preset release -DFLEETVET_TESTS=OFF && cmake --build build --target programs
RUN cmake --install build --prefix /opt/fleetvet --strip
# The packages that own the libraries which the programs name.
RUN objdump -p /opt/fleetvet/bin/* /opt/fleetvet/libexec/fleetvet/* \
    | awk '$1 == "NEEDED" {print "*/" $2}' | sort -u | xargs dpkg-query --search \
    | cut -d: -f1 | grep -v '^diversion ' | sort -u > /opt/fleetvet/packages

FROM ${RUN_BASE}
COPY --from=build /opt/fleetvet /opt/fleetvet
# libibverbs loads its drivers at run time, so no program names ibverbs-providers.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs -a /opt/fleetvet/packages \
        apt-get install -y --no-install-recommends --no-upgrade ca-certificates ibverbs-providers \
    && rm -rf /var/lib/apt/lists/*
# The brackets make it a pattern, which may match nothing.
COPY --from=kubectl kubect[l] /usr/local/bin/
ENV PATH=/opt/fleetvet/bin:$PATH
# CUDA's images say "all", which would give every GPU to a pod that asked for none.
ENV NVIDIA_VISIBLE_DEVICES=void
ENTRYPOINT ["fleetvet"]
