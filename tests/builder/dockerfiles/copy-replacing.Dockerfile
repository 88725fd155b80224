FROM busybox
RUN mkdir -p /app/main.py/inside /elsewhere && ln -s /elsewhere /app/lib && ln -s /etc/group /app/README.md
COPY app /app
