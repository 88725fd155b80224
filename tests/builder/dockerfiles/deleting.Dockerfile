FROM busybox
COPY app /app
RUN rm /bin/vi /app/main.py && rm -r /var/www /app/lib && mkdir /app/lib && touch /app/lib/new
RUN mv /app /moved && rm /etc/nsswitch.conf && mkdir /etc/nsswitch.conf
