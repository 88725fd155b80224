FROM busybox
ENTRYPOINT ["top"]
