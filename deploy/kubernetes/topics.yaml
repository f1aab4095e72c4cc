apiVersion: batch/v1
kind: Job
metadata:
  name: fleetprof-topics
spec:
  # A job cannot be changed, so it makes way for the next apply.
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      # They would be variables named FLEETPROF_*, as the flags are.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 9470
        runAsGroup: 9470
        fsGroup: 9470
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: topics
          image: fleetprof-server
          args: [topics, create]
          envFrom:
            - configMapRef: {name: fleetprof}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
