# From the checkout's root: docker build -f examples/worker/Dockerfile -t replication-worker .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum main.go ./
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -o /terraform-provider-replication .

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /terraform-provider-replication /
USER 65532:65532
ENTRYPOINT ["/terraform-provider-replication"]
CMD ["run", "--json", "--listen", ":9187"]
