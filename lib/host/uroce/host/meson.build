uses = ['api', 'options', 'dpdk', 'shm', 'sim', 'udp', 'pcap']
private = [threads, dependency('boost', include_type: 'system'), dependency('libnl-route-3.0', include_type: 'system')]
sources = files(
  'control_thread.cpp',
  'cpus.cpp',
  'host.cpp',
  'host_options.cpp',
  'host_port.cpp',
  'idler.cpp',
  'kernel_network.cpp',
  'lcore.cpp',
  'link_spec.cpp',
  'open_link.cpp',
  'port_settings.cpp',
  'ring_channel.cpp',
  'shm_port.cpp',
)
