# Values for replicas that compile for Ascend, and two servers that each launch on two 910B cards.
ascend:
  image:
    repository: registry.example.com/kiln-cann
  pool:
    enabled: true
    replicas: 2
    resourceName: huawei.com/Ascend910
    cards: 2
    runtimeClassName: ascend
    nodeSelector:
      accelerator: huawei-Ascend910
