apiVersion: v1
kind: Namespace
metadata:
  name: gpureel
  labels:
    # No stricter level allows hostPID or a hostPath.
    pod-security.kubernetes.io/enforce: privileged
