FROM busybox
COPY --chown=nginx:www-data app /names/app
COPY --chown=1234 hello.txt /number/
COPY --chown=redis hello.txt /name
COPY --chown=5:6 run.sh /tmp/
