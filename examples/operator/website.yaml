apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
spec:
  text: Hello from an operator
