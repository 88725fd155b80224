FROM busybox
COPY --exclude=**/*.md --exclude=**/lib app /app/
