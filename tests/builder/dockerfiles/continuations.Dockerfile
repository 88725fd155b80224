# syntax=docker/dockerfile:1
# A comment.
from busybox
  run echo one \
      # A comment inside.
      two \
      > /words
Env A=1 \
    B="x y"
