# helm install hello examples/chart --wait && helm test hello
apiVersion: v2
name: greeter
description: A page that says hello, with a hook and a test.
version: 0.1.0
