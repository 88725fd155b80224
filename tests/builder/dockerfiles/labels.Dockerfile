# flags: --label from=flag
FROM busybox
MAINTAINER Somebody <somebody@example.com>
ARG VERSION=1.0
LABEL version=$VERSION "quoted key"="a \"quoted\" value" empty=""
LABEL version=2 other='x y'
