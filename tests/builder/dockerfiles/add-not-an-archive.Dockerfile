FROM busybox
ADD archives/text.gz hello.txt /files/
ADD app /app
COPY archives/plain.tar /kept.tar
