# The image that "kubectl rdma test" starts on each node. "make test-image" builds it.
#
# PERFTEST_IMAGE can be any image that has ib_write_bw in its PATH, such as one with a driver's own libibverbs.
ARG PERFTEST_IMAGE=debian-perftest

# This stage runs on the builder's own architecture, so any machine can build for any other.
FROM --platform=${BUILDPLATFORM} docker.io/library/debian:13-slim AS unpack
ARG TARGETARCH
COPY perftest.sh /
RUN /perftest.sh "${TARGETARCH}" /unpacked

FROM scratch AS debian-perftest
COPY --from=unpack /unpacked /
ENV PATH=/usr/bin

FROM ${PERFTEST_IMAGE}
ARG TARGETARCH
LABEL org.opencontainers.image.title="k8s-rdma-shared-dp-test" \
      org.opencontainers.image.source="https://github.com/k8srdmashareddp/k8s-rdma-shared-dp"
COPY linux-${TARGETARCH}/k8s-rdma-shared-dp /usr/bin/
USER 65534:65534
ENTRYPOINT ["/usr/bin/k8s-rdma-shared-dp"]
