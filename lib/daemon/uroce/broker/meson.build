uses = ['attach']
sources = files(
  'address_keeper.cpp',
  'broker.cpp',
  'cm_proxy.cpp',
  'deliverer.cpp',
  'forwarder.cpp',
  'program_sockets.cpp',
)
