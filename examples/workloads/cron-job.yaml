# To run it now: kubectl create job once --from=cronjob/report
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "30 6 * * MON-FRI"
  timeZone: Europe/Lisbon
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: report
              image: busybox
              imagePullPolicy: IfNotPresent
              command: [echo, all is well]
