uses = ['api', 'dpdk', 'shm', 'pcap']
private = [threads, dependency('boost', include_type: 'system'), dependency('libnl-route-3.0', include_type: 'system')]
sources = files(
  'control_thread.cpp',
  'cpus.cpp',
  'host.cpp',
  'kernel_network.cpp',
  'lcore.cpp',
  'ring_channel.cpp',
  'shm_port.cpp',
)
