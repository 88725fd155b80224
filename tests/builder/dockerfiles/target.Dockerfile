# flags: --target middle
FROM busybox AS first
ENV STAGE=first
FROM first AS middle
RUN echo $STAGE > /stage
FROM busybox
RUN exit 1
