# Headless, as each worker reports on its own shards and must be scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: reprise
  labels: {app.kubernetes.io/name: reprise}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # the metrics of a recovering worker matter most
  selector: {app.kubernetes.io/name: reprise}
  ports:
    - {name: web, port: 6066, targetPort: web}
