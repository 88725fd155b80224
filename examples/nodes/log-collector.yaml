# On each node, prints the lines of that node's containers: `kubectl logs daemonset/log-collector`.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-collector}
spec:
  selector:
    matchLabels: {app: log-collector}
  template:
    metadata:
      labels: {app: log-collector}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: tail
          image: host
          command: [bash, -c]
          args:
            - |
              declare -A followed
              while true; do
                for log in /var/log/containers/*.log; do
                  [[ ${followed[$log]} || $log == */log-collector-* ]] && continue
                  followed[$log]=yes
                  tail --lines=+1 --follow=name "$log" &
                done
                sleep 1
              done
          volumeMounts:
            - {name: logs, mountPath: /var/log, readOnly: true}
      volumes:
        - name: logs
          hostPath: {path: /var/log}
