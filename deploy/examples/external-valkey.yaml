# Values for a Valkey or Redis that you run.
sharedCache:
  url: rediss://kiln@valkey.storage.svc:6380/2
  passwordSecret: valkey-login
  caSecret: valkey-ca
