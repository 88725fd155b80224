FROM busybox
RUN --mount=type=cache,target=/var/cache/x,id=shared echo kept > /var/cache/x/file
RUN --mount=type=cache,target=/other,id=shared,sharing=locked cp /other/file /file
RUN --mount=type=cache,target=/owned,uid=33,gid=33,mode=0700 stat -c '%u %g %a' /owned > /owner
