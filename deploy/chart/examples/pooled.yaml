# A Deployment per role on a NATS cluster set up as in deploy/nats.
#
#   kubectl create secret generic rollcall-nats --from-file=hub.nk --from-file=ca.crt
shape: pooled
clusterName: hub
nats:
  url: tls://nats-1.example.com:4222,tls://nats-2.example.com:4222,tls://nats-3.example.com:4222
  secret: rollcall-nats
  keys: {nkey: hub.nk, ca: ca.crt}
roles:
  nodeprobe:
    autoscaling: {enabled: true}
    resources:
      requests: {cpu: 250m}
networkPolicy:
  enabled: true
