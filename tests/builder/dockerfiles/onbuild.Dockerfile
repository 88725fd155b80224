FROM busybox AS base
ONBUILD COPY hello.txt /triggered/
ONBUILD RUN echo ran > /triggered/run
ONBUILD ENV TRIGGERED=yes
FROM base
ONBUILD RUN echo only for the next
