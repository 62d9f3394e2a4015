apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpureel
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpureel}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpureel}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9840"}
    spec:
      # Drivers name processes by the host's pids, and a process's cgroup tells its pod.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
        - {key: amd.com/gpu, operator: Exists}
      securityContext:
        seccompProfile: {type: RuntimeDefault}

      # These start in order. Those with a restartPolicy stay, and stop in reverse order.
      initContainers:
        # The kubelet makes the host's folders as root.
        - name: folders
          image: gpureel
          command:
            - sh
            - -ec
            - |
              case $(stat -c %u /var/lib/gpureel) in
              0) chmod 700 /var/lib/gpureel ;;
              60840) ;;
              *) echo "/var/lib/gpureel is of the host's own service; remove that first"; exit 1 ;;
              esac
              chown 60840:60840 /var/lib/gpureel /run/gpureel
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: socket, mountPath: /run/gpureel}
            - {name: reels, mountPath: /var/lib/gpureel}

        # NVIDIA's container runtime gives this one the devices and NVML, and takes no GPU for it.
        - name: nvidia
          image: gpureel
          restartPolicy: Always
          command: [/opt/gpureel/libexec/gpureel/gpureel-sampler, --listen, /run/gpureel-samplers,
                    nvidia-counters, nvidia]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          startupProbe:
            exec: {command: [test, -S, /run/gpureel-samplers/nvidia.sock]}
            periodSeconds: 1
            failureThreshold: 60
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            runAsUser: 60841
            runAsGroup: 60840 # the daemon's, so that it can connect
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: samplers, mountPath: /run/gpureel-samplers}

        # These read only /proc and /sys.
        - name: samplers
          image: gpureel
          restartPolicy: Always
          command: [/opt/gpureel/libexec/gpureel/gpureel-sampler, --listen, /run/gpureel-samplers,
                    amd, amd-counters, intel, intel-counters, host]
          startupProbe:
            exec: {command: [test, -S, /run/gpureel-samplers/host.sock]}
            periodSeconds: 1
            failureThreshold: 60
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          securityContext:
            runAsUser: 60841
            runAsGroup: 60840
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: samplers, mountPath: /run/gpureel-samplers}

        - name: daemon
          image: gpureel
          restartPolicy: Always
          command: [gpureeld, --sampler-dir, /run/gpureel-samplers, --host-name, $(NODE)]
          env:
            - {name: GPUREEL_SOCKET, value: /run/gpureel/control.sock}
            - {name: RUNTIME_DIRECTORY, value: /run/gpureeld}
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          startupProbe:
            exec: {command: [gpureel, list]}
            periodSeconds: 2
            timeoutSeconds: 30
            failureThreshold: 60
          livenessProbe:
            exec: {command: [gpureel, list]}
            periodSeconds: 60
            timeoutSeconds: 30
          # By default it is in /dev, which is the host's here.
          terminationMessagePath: /run/termination-log
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            runAsUser: 60840
            runAsGroup: 60840
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/gpureel}
            - {name: reels, mountPath: /var/lib/gpureel}
            - {name: samplers, mountPath: /run/gpureel-samplers, readOnly: true}
            - {name: standby, mountPath: /run/gpureeld}
            - {name: settings, mountPath: /etc/gpureel, readOnly: true}
            # To tell which GPU a client's descriptor is of. Its cgroup lets it open none.
            - {name: devices, mountPath: /dev, readOnly: true}
            # The names of these files are those of pods and containers.
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}

        - name: history
          image: gpureel
          command: [gpureel, start, host, --whole-host, --join, --keep, "1d,2GB",
                    --socket, /run/gpureel/control.sock]
          securityContext:
            runAsUser: 60840
            runAsGroup: 60840
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/gpureel, readOnly: true}

      containers:
        - name: endpoint
          image: gpureel
          command: [gpureel, serve, --listen, "0.0.0.0:9840", --all-users, --dcgm,
                    --socket, /run/gpureel/control.sock]
          ports:
            - {name: metrics, containerPort: 9840}
          readinessProbe:
            tcpSocket: {port: metrics}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            runAsUser: 60842
            runAsGroup: 60842
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/gpureel, readOnly: true}

      volumes:
        - {name: socket, hostPath: {path: /run/gpureel, type: DirectoryOrCreate}}
        - {name: reels, hostPath: {path: /var/lib/gpureel, type: DirectoryOrCreate}}
        - {name: devices, hostPath: {path: /dev, type: Directory}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: Directory}}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: samplers, emptyDir: {medium: Memory}}
        - {name: standby, emptyDir: {medium: Memory}}
        - {name: settings, configMap: {name: gpureel}}
