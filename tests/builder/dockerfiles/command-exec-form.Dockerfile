FROM busybox
ENTRYPOINT ["/bin/echo", "a b"]
CMD ["$NOT_EXPANDED", "\u00e9"]
