FROM golang:1.26 AS build
WORKDIR /src
COPY . .
# The links are for charts that name the program, and so bypass the entry point.
RUN make build && mkdir /empty && ln -s moonbase bin/redis-server && ln -s moonbase bin/valkey-server

FROM scratch
COPY --from=build /src/bin/ /usr/local/bin/
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build /empty /modules
USER 65532:65532
VOLUME /data
WORKDIR /data
EXPOSE 6379
# Protected mode stays on, so clients need --requirepass or --protected-mode no.
ENV MOONBASE_DEFAULTS="--bind * -::* --modules-dir /modules"
HEALTHCHECK CMD ["/usr/local/bin/moonbase", "ping"]
ENTRYPOINT ["/usr/local/bin/moonbase"]
