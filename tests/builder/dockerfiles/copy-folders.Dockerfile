FROM busybox
COPY app /app
COPY app/lib/ /app/
COPY private /tmp/
COPY . /everything
