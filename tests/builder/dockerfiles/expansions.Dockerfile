FROM busybox
ENV SET=value EMPTY=
ENV A=${SET:-no} B=${UNSET:-default} C=${SET:+yes} D=${UNSET:+yes} E=${EMPTY:-colon} F=\$SET G=${SET}s
ENV H=${UNSET:-${SET}} I="${SET:?must be set}"
WORKDIR /$SET
COPY ${FILE:-hello.txt} ${SET}.txt
