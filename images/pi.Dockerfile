# docker build --file images/pi.Dockerfile .
#
# Any image with `pi` on its PATH can run a session. Start from this one to add your own toolchain.
FROM node:24-bookworm-slim AS pi
ARG PI_VERSION=1.10.0
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates curl fd-find git git-lfs openssh-client procps python3-pip python3-venv ripgrep \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --create-home --shell /bin/bash pi
COPY hack/tools/pi-${PI_VERSION}/package*.json /opt/pi/
RUN npm ci --prefix /opt/pi --ignore-scripts --no-audit --no-fund \
    && npm cache clean --force \
    && ln -s /opt/pi/node_modules/.bin/pi /usr/local/bin/pi
USER 65532:65532
ENTRYPOINT ["pi"]

# For the local cluster on kind.
FROM pi AS testing
COPY test/extensions/*.ts /opt/extensions/

FROM pi
