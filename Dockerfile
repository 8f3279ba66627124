# The manager, the trigger program and the optional gateway.
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
ENV CGO_ENABLED=0
COPY go.mod go.sum ./
COPY api api
COPY client client
COPY cmd cmd
COPY controllers controllers
COPY internal internal
ARG GOPROXY
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -tags=disable_grpc_modules \
    -ldflags="-s -X parley.dev/parley/internal/version.stamp=$VERSION" -o /out/ ./cmd/manager ./cmd/triggers ./cmd/gateway

FROM scratch
# For forges, webhooks and a collector of traces that are reached over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/manager /parley-manager
COPY --from=build /out/triggers /parley-triggers
COPY --from=build /out/gateway /parley-gateway
USER 65532:65532
ENTRYPOINT ["/parley-manager"]
