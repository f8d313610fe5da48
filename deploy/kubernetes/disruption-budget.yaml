apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: okf-syncer
spec:
  maxUnavailable: 1
  # A replica that has no content serves nobody, so it should not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: okf-syncer
