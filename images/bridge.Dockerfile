# docker build --file images/bridge.Dockerfile .
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
ARG TARGETOS TARGETARCH VERSION=dev
WORKDIR /src
RUN --mount=target=. --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/pi-bridge \
    -ldflags "-s -w -X github.com/pi-operator/pi-operator/internal/version.Version=$VERSION" ./bridge-sidecar

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/pi-bridge /pi-bridge
USER 65532:65532
ENTRYPOINT ["/pi-bridge"]
