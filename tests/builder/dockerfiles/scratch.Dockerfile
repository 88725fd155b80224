FROM scratch
COPY run.sh /
CMD ["/run.sh"]
