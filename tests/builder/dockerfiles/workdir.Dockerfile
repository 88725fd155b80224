FROM busybox
WORKDIR /a
WORKDIR b/../c
COPY hello.txt .
COPY run.sh relative/
RUN pwd > where
USER nginx
WORKDIR /home/owned
RUN touch mine
