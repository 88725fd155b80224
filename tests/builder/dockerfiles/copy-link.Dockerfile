FROM busybox
COPY --link app /opt/app
COPY --link --chown=7:8 --chmod=600 hello.txt /etc/
RUN cat /opt/app/main.py /etc/hello.txt > /joined
