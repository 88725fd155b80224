FROM busybox AS tools
RUN mkdir /out && echo made > /out/file
FROM busybox
RUN --mount=type=bind,source=app,target=/src cp /src/main.py /main.py
RUN --mount=source=hello.txt,target=/tmp/hello.txt cp /tmp/hello.txt /hello
RUN --mount=type=bind,from=tools,source=/out,target=/mnt/out,rw cp /mnt/out/file /file && touch /mnt/out/lost
RUN --mount=target=/context ! touch /context/refused
