# "make image" compiles the binary first, so no step here runs foreign code and
# any machine can build for any architecture.
#
# The base has a shell because Network Operator runs sh, lsmod, grep and sleep
# in this image, as an init container.
ARG BASE_IMAGE=docker.io/library/busybox:1.37.0-musl
FROM ${BASE_IMAGE}
ARG TARGETARCH
LABEL org.opencontainers.image.title="k8s-rdma-shared-dp" \
      org.opencontainers.image.source="https://github.com/k8srdmashareddp/k8s-rdma-shared-dp"
COPY linux-${TARGETARCH}/k8s-rdma-shared-dp linux-${TARGETARCH}/k8s-rdma-shared-dra /bin/
ENTRYPOINT ["/bin/k8s-rdma-shared-dp"]
