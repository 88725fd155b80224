# Calls the Service of web.yaml by name 40 times, and prints each answer.
apiVersion: v1
kind: Pod
metadata:
  name: web-client
spec:
  restartPolicy: Never
  containers:
    - name: client
      image: host
      command: [sh, -c, "for call in $(seq 40); do curl -sS --max-time 5 http://web/ || exit 1; done"]
