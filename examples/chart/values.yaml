greeting: hello
replicas: 1
image: busybox
