FROM busybox
ENV A=1 B="two words" C=back\ slash D='$A' EMPTY=
ENV OLD form with spaces
ENV A=2 E=$A PATH=/app/bin:$PATH
RUN echo "$A|$B|$C|$D|$E|$OLD|$PATH" > /environment
