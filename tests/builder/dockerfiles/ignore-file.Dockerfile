# ignore: **/*.md !app/README.md archives links private app/lib !app/lib/util.py /run.sh *space*
FROM busybox
COPY . /context/
COPY app/* /flat/
