FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN make build && mkdir /empty

FROM scratch
COPY --from=build /src/bin/moonbase /usr/local/bin/moonbase
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build /empty /modules
USER 65532:65532
VOLUME /data
WORKDIR /data
EXPOSE 6379
# Protected mode stays on, so clients need --requirepass or --protected-mode no.
ENTRYPOINT ["/usr/local/bin/moonbase", "--bind", "* -::*", "--modules-dir", "/modules"]
