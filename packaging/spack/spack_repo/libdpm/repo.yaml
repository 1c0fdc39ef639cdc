repo:
  namespace: libdpm
  api: v2.0
