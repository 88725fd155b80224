# escape=`
FROM busybox
ENV FIRST=x `
    OTHER=x
RUN echo 'a\b' `
    > /escaped
