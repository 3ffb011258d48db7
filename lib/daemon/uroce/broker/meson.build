uses = ['attach', 'process']
sources = files(
  'broker.cpp',
  'cm_proxy.cpp',
  'forwarder.cpp',
  'private_daemon.cpp',
)
