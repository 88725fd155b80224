FROM busybox
RUN <<EOF
echo first > /script
echo "$HOME" >> /script
EOF
RUN cat <<'A' > /a && cat <<B > /b
$HOME
A
$HOME
B
