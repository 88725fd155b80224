FROM scratch
COPY --from=busybox /etc/passwd /bin/busybox /
COPY --from=busybox:latest /var /var
