# flags: --secret id=token,src=../token --secret id=variable,env=FROM_VARIABLE
FROM busybox
RUN --mount=type=secret,id=token wc -c < /run/secrets/token > /length && stat -c %a /run/secrets/token >> /length
RUN --mount=type=secret,id=variable,target=/etc/key,mode=0440,uid=33 stat -c '%u %a %s' /etc/key >> /length
RUN --mount=type=secret,id=absent test ! -e /run/secrets/absent
