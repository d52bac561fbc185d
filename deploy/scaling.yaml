# These need the Prometheus Operator, and an adapter that serves antiphon_live_calls as a custom metric.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: antiphon
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: antiphon}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: antiphon, key: ANTIPHON_API_KEY}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: antiphon
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: antiphon}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: antiphon_live_calls}
        # Half of ANTIPHON_MAX_CALLS, so that there is room while a new worker starts.
        target: {type: AverageValue, averageValue: "5"}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 600}
