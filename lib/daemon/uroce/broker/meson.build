uses = ['attach', 'process']
sources = files(
  'address_keeper.cpp',
  'broker.cpp',
  'cm_proxy.cpp',
  'forwarder.cpp',
  'private_daemon.cpp',
)
