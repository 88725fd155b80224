FROM busybox
ARG SERVER
ADD $SERVER/hello.txt /downloads/
ADD --chmod=755 --chown=33:33 $SERVER/run.sh /usr/bin/run
ADD $SERVER/archives/plain.tar /not-unpacked.tar
