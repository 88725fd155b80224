FROM busybox
COPY hello.txt /renamed
COPY hello.txt /tmp
COPY hello.txt run.sh /new/deep/
COPY ["with space.txt", "/a folder/"]
COPY run.sh /renamed
