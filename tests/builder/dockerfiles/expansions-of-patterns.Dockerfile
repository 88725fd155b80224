FROM busybox
ENV FILE=dir/sub/name.tar.gz
ENV A=${FILE#*/} C=${FILE%.*} E=${FILE/a/X} F=${FILE//a/X}
