FROM busybox
SHELL ["/bin/env", "FROM_SHELL=yes", "sh", "-ec"]
RUN echo $FROM_SHELL > /shell
