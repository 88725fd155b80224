# flags: --build-arg GIVEN=outside --build-arg GLOBAL=overridden
ARG BASE=busybox TAG=latest
ARG GLOBAL=default
ARG HIDDEN=invisible
FROM ${BASE}:$TAG
ARG GIVEN=inside
ARG GLOBAL
ARG DEFAULTED="two words"
ARG UNSET
RUN echo "$GIVEN/$GLOBAL/$DEFAULTED/${UNSET-unset}/$HIDDEN" > /arguments
ENV GIVEN=env-wins
RUN echo $GIVEN >> /arguments
