FROM busybox
ARG DATA=/data
STOPSIGNAL SIGQUIT
RUN mkdir /data /logs /one /two
VOLUME $DATA /logs
VOLUME ["/one", "/two"]
RUN echo kept > /data/file
