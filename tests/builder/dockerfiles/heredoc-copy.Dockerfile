FROM busybox
ARG NAME=world
COPY <<EOF /expanded
hello $NAME
EOF
COPY --chmod=755 <<"EOF" /literal
hello $NAME
EOF
COPY <<one <<two /several/
1
one
2
two
