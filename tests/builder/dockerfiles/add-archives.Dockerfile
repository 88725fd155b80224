FROM busybox
ADD archives/plain.tar /plain
ADD archives/packed.tar.gz archives/other.tar.xz /both/
ADD archives/packed.tar.bz2 /
