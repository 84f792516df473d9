# Watches and probes the cluster "edge" from inside, for a hub elsewhere.
#
#   kubectl create secret generic rollcall-nats --from-file=edge.nk --from-file=ca.crt
shape: spoke
clusterName: edge
nats:
  url: tls://nats-1.example.com:4222,tls://nats-2.example.com:4222,tls://nats-3.example.com:4222
  secret: rollcall-nats
  keys: {nkey: edge.nk, ca: ca.crt}
