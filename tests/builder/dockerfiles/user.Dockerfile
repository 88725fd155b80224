FROM busybox
USER nginx
RUN id > /tmp/name && echo $HOME >> /tmp/name
COPY hello.txt /tmp/still-root
USER 1234:5678
RUN id > /tmp/number
USER redis:www-data
