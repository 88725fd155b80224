# Four pieces of work, two at a time. Each pod learns its piece from JOB_COMPLETION_INDEX.
apiVersion: batch/v1
kind: Job
metadata:
  name: squares
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: square
          image: busybox
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "expr $JOB_COMPLETION_INDEX '*' $JOB_COMPLETION_INDEX || true"]
