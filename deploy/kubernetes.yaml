# A service watched by loopscope. Replace the image, the entry script and the application's port.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 3
  selector:
    matchLabels:
      app: app
  template:
    metadata:
      labels:
        app: app
    spec:
      terminationGracePeriodSeconds: 30
      # As PID 1, Node would ignore SIGTERM unless it has a handler, and be killed only after the grace period.
      shareProcessNamespace: true
      containers:
        - name: app
          image: app:1.0.0
          command: [node, --require, loopscope/register, server.js]
          env:
            - name: LOOPSCOPE_PORT
              value: "19464"
            # Probes and scrapes come to the pod's address, which the default, loopback, would refuse.
            # In an IPv6 cluster use "::".
            - name: LOOPSCOPE_HOST
              value: "0.0.0.0"
            # The ports that must be listening before the pod is ready. For a queue worker, "none".
            - name: LOOPSCOPE_READY_PORTS
              value: "3000"
          ports:
            - name: http
              containerPort: 3000
            - name: loopscope
              containerPort: 19464
          # SIGTERM waits until the pod has left its Services. This action needs Kubernetes 1.30.
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          # Loading the application blocks the loop too. Liveness is not checked until it listens.
          startupProbe:
            httpGet:
              path: /ready
              port: loopscope
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet:
              path: /ready
              port: loopscope
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet:
              path: /live
              port: loopscope
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
---
# Only the application's port is published.
apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector:
    app: app
  ports:
    - name: http
      port: 80
      targetPort: http
