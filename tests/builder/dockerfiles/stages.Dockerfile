FROM busybox AS build
WORKDIR /out
RUN echo built > program && chown 33:33 program && chmod 750 program && ln program again && mkdir -m 700 data
FROM busybox AS unused
RUN exit 1
FROM build AS tested
RUN echo tested > report
FROM busybox
COPY --from=build /out /usr/local/
COPY --from=2 /out/report /
COPY --from=build --chown=0:0 out/program /owned-by-root
