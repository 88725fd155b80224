# Replaces the cluster's DNS configuration, at once: a fixed name, an alias for a Service, and a stub domain.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
  namespace: kube-system
data:
  Corefile: |
    .:53 {
        rewrite name api.example.com kubernetes.default.svc.cluster.local
        hosts {
            203.0.113.10 db.example.com
            fallthrough
        }
        kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
            ttl 30
        }
        forward . /etc/resolv.conf
        cache 30
        loadbalance
    }
    corp.example:53 {
        forward . 192.0.2.2
        cache 30
    }
