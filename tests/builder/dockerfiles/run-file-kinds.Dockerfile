FROM busybox
RUN mkdir -m 2775 /shared && cd /shared && echo x > file && ln file hard && ln -s file soft && mkfifo pipe
RUN chown 33:101 /shared/pipe && chmod 4711 /bin/busybox && chown -h 5:5 /shared/soft
RUN ["touch", "/exec form", "/$NOT_EXPANDED"]
