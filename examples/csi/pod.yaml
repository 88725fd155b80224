# Each time that you make this pod again, `kubectl logs diary` has one more line.
apiVersion: v1
kind: PersistentVolume
metadata: {name: diary}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: folders
  csi: {driver: folders.example.com, volumeHandle: diary}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: folders.example.com/node, operator: In, values: [node-1]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: diary}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: folders
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: diary}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1000, fsGroup: 2000}
  containers:
    - name: main
      image: host
      command: [sh, -c, "date > /scratch/now && cat /scratch/now >> /diary/days && cat /diary/days"]
      volumeMounts:
        - {name: diary, mountPath: /diary}
        - {name: scratch, mountPath: /scratch}
  volumes:
    - name: diary
      persistentVolumeClaim: {claimName: diary}
    - name: scratch
      csi: {driver: folders.example.com}
