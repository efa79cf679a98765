# The default target is the server, with the shell beside it. The target `stress` adds what the test
# cluster of compose.test.yaml needs. docs/deployment.md tells how to run both.
ARG BASE=debian:bookworm-slim

FROM $BASE AS build
WORKDIR /src
COPY scripts/common.sh scripts/
RUN bash -c 'source scripts/common.sh && install_build_packages dpkg-dev' scripts/common.sh
COPY . .
# Compilers at once. The default is one for each core, and each takes up to 1 GiB.
ARG JOBS
ARG CMAKE_FLAGS
RUN cmake --preset release $CMAKE_FLAGS && \
    cmake --build build --parallel "${JOBS:-$(nproc)}" --target baton-server baton
# The packages of the libraries that they link have other names in each release of the base.
WORKDIR /out
RUN install --strip /src/build/bin/baton-server /src/build/bin/baton . && \
    mkdir debian && touch debian/control && \
    dpkg-shlibdeps -O baton-server baton >substitution && \
    sed 's/^shlibs:Depends=//' substitution >depends

FROM build AS build-stress
ARG JOBS
RUN cmake --build /src/build --parallel "${JOBS:-$(nproc)}" --target baton-stress && \
    install --strip /src/build/bin/baton-stress .

FROM $BASE AS runtime
COPY --from=build /out/depends /usr/local/share/baton/depends
COPY --from=build /usr/share/doc/libraft-dev/copyright /usr/local/share/baton/libraft-copyright
RUN apt-get update -q && \
    DEBIAN_FRONTEND=noninteractive apt-get satisfy -qy --no-install-recommends \
      "$(cat /usr/local/share/baton/depends)" ca-certificates openssl && \
    apt-get clean && rm -rf /var/lib/apt/lists/* && \
    groupadd --gid 7420 baton && \
    useradd --uid 7420 --gid baton --home-dir /var/lib/baton --shell /usr/sbin/nologin baton && \
    install -d -o baton -g baton -m 0750 /var/lib/baton
COPY --from=build /out/baton-server /out/baton /usr/local/bin/

FROM runtime AS stress
COPY --from=build-stress /out/baton-stress /usr/local/bin/
COPY deploy/image/baton-test-secrets /usr/local/bin/
# A new volume takes the owner of the directory that it is first mounted on.
RUN install -d -o baton -g baton /journals /secrets/server /secrets/client
USER 7420:7420
ENTRYPOINT ["baton-stress"]

FROM runtime AS server
COPY deploy/image/baton-healthcheck /usr/local/bin/
# For the volume in which compose.yaml keeps the members' secret.
RUN install -d -o baton -g baton -m 0700 /secrets/cluster
# Only defaults, so that a mounted config file beats them. With these addresses the server wants TLS
# and tokens, or --insecure.
ENV BATON_DEFAULT_DATA_DIR=/var/lib/baton/data \
    BATON_DEFAULT_LISTEN=0.0.0.0:7420 \
    BATON_DEFAULT_HTTP_LISTEN=0.0.0.0:7421
USER 7420:7420
WORKDIR /var/lib/baton
VOLUME /var/lib/baton
EXPOSE 7420 7421
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m CMD ["baton-healthcheck"]
ENTRYPOINT ["baton-server"]
