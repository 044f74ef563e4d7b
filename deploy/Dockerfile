# From the top of the checkout:
#   docker build -f deploy/Dockerfile -t kiln:0.1.0 .                       the same files as //deploy:image
#   docker build -f deploy/Dockerfile -t kiln-cann:0.1.0 --target=cann .    for Ascend targets and cards

# Pick the tag for your chip: 910b, a3 or 950.
ARG CANN_IMAGE=ascendai/cann:9.1.0-910b-ubuntu22.04-py3.12

FROM --platform=linux/amd64 python:3.12-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/root/.cache \
    ./bazelw --batch build //deploy:archive //deploy:base_layer && \
    mkdir -p /out/kiln /out/base && \
    tar -xpf bazel-bin/deploy/kiln.tar.gz -C /out/kiln && \
    tar -xpf bazel-bin/deploy/base.tar.gz -C /out/base

# The version of Huawei's compiler that Kiln is tested with.
FROM build AS bishengir
RUN --mount=type=cache,target=/root/.cache cp -r "$(bazel/environment ascend)/bishengir" /out/

FROM --platform=linux/amd64 ${CANN_IMAGE} AS cann
RUN groupadd --gid 65532 kiln && useradd --uid 65532 --gid 65532 --create-home kiln && \
    install -d -o kiln -g kiln -m 0700 /var/cache/kiln
COPY --from=bishengir /out/bishengir /opt/bishengir
COPY --from=build /out/kiln /opt/kiln
COPY deploy/cann-entrypoint /usr/local/bin/kiln
USER 65532:65532
ENV HOME=/home/kiln KILN_CACHE_DIR=/var/cache/kiln
WORKDIR /home/kiln
EXPOSE 7420 7421
ENTRYPOINT ["/usr/local/bin/kiln"]

FROM scratch
COPY --from=build /out/base /
COPY --from=build /out/kiln /
USER 65532:65532
ENV PATH=/bin HOME=/home/kiln KILN_CACHE_DIR=/var/cache/kiln
WORKDIR /home/kiln
EXPOSE 7420 7421
ENTRYPOINT ["/bin/kiln"]
