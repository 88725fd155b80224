FROM busybox
CMD echo "$HOME" | wc -c
ENTRYPOINT exec sleep 1
