uses = ['api', 'options', 'pcap']
sources = files(
  'headers.cpp',
  'host_link.cpp',
  'live_switch.cpp',
  'network.cpp',
  'packet.cpp',
  'port.cpp',
  'routes.cpp',
  'shapes.cpp',
  'simulator.cpp',
  'sizing.cpp',
  'switch_file.cpp',
  'switch_reader.cpp',
  'switching.cpp',
  'topology.cpp',
  'topology_reader.cpp',
  'virtual_network.cpp',
)
