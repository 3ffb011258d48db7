uses = ['attach', 'process']
sources = files(
  'broker.cpp',
  'connection_desk.cpp',
  'forwarder.cpp',
  'private_daemon.cpp',
)
