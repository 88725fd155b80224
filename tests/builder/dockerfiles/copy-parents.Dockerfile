FROM busybox
COPY --parents app/lib/util.py app/*.md /kept/
COPY --parents app/./lib/util.py /pivot/
