# What the Java operator 1.15.0 stored for `lab/Counter.java` on Flink 1.20.3, after one rescale in place.
kind: ConfigMap
apiVersion: v1
metadata:
  name: autoscaler-job
  namespace: default
  uid: 1754c4fa-f4c8-4615-b275-f5cf9b6731df
  labels:
    app: job
    component: autoscaler
  ownerReferences:
  - apiVersion: flink.apache.org/v1beta1
    kind: FlinkDeployment
    name: job
    uid: 49c483a4-0182-4d34-b15d-5662659f2cc4
data:
  collectedMetrics: H4sIAAAAAAAA/8WSXWvbMBSG7/MrRO9tdHSOvnynOiILi+Pgj9HuxtiOPQKlgy6M7d9PaZMu3tIOCtt0Z533SM+RnyiKZleCCxWBiISsuElIJoJiYw1ytBI+XiUzxr4OD/vhWzbsH3b9l8MGY50GjTBCz7ej7ZFr1VNLUiLSlrdb9ZRibJW7ecJ4zI/fLk3rrF65ys+b67q8bapl5hNm6DmxrrOm8GlezMsmr6vz5vPScp0wIHsqDrLVYkSJYw+D6roRu61VLQEastb0Ux74Ew9IS/gcyq9LX3wIiWpTJGx5P+7ud/vvL/EGqsvTHJCFtT8vX7nFabxPd5+79m7yxIfWypXvm3KVV2VTlz6Qn6Ayt3aLQJT5LC9uj8XTY7zzbjOthDs1agmcvHnq9+HojUv9NKdiIqsxxPRjbJE2m8KXZV34X493N6EnMDSFq5b5oapUmJxrLQCM5IouuEU8BpAhYkn9K7eAi7fIFf7UX5ILAVC8Ua4zqt+RiYz+D3JhTMoKbtVRmpfdkgKVVJfcwhiny0f0qmwCyKAmbtSjaxZnPwBRDRLtzgQAAA==
  configOverrides: |
    ---
    overrides: {}
    removals: []
  parallelismOverrides: e5a72f353fc1e6bbf3bd96a41384998c:2,b71731f1c0df9c3076c4a455334d0ad6:1
  scalingHistory: H4sIAAAAAAAA/82Ty2qDQBSG93mKIXvDjDNed4MOieCNcaShGxlvRUhcmLSlb9+YtmkDVpMGSnZy9Px+53A+RVFmlSYNtcYargtU6Xle47y0dEkQNollmYU9A2CuQlVXkKqomoCmTYitkYVqQR2ZpmU9zvtvACieu65q97Hs5GZTbZrd1gbo+KatXs+q6rG6rfZdU+w+mgHwI+p+PZ/CbBDK8FSUL1Unn6pD7AJ+FhOH+ixzo4cw41SwTKw4S1aRPxSFDHjq+xH2/QdB+ZKJzKWCHtMuxdHx4rCMM6I0nubRyQQOT1kW88hhSeKFy78jceZEQcBCl7lZTDn1feZ7STCQpY4ThWmQJVHKHdbnCE94UZgMxEzsma1j5ogeZnI4BCeQfLq8HmB8CWi8OaDriS2iCWaHCmfVn8jYpf06Qm4gA6MaFbCsrQJDQy+IJJqGMSmhLPXbjMWDxqJbjYV3Z6xh3JexXls3bbN/u9rZiXP9f2cHx7tUPnzf8r0DJ0y4+TMHAAA=
  scalingTracking: H4sIAAAAAAAA/xXKsQqAIBAA0N2vONpP7i4Vde4LoqlNTEKIArX/j978EFH1nK56n2vJTzt6VACTkDhkQbEb+WhMtEZLIMfeh7BP/wFopY/UxvK2NOpzRyAtNsyemVh9migBh1kAAAA=
