FROM busybox
COPY links /links
COPY links/to-hello /followed
COPY hello.txt /var/run/through-a-link
