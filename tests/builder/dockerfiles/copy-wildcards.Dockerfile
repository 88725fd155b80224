FROM busybox
COPY *.txt /texts/
COPY app/*.p? ru[a-z].sh /code/
COPY app/* /flattened/
