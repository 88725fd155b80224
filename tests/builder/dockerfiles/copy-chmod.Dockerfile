FROM busybox
COPY --chmod=750 app /app
COPY --chmod=0444 run.sh /
COPY --chmod=4755 hello.txt /setuid
