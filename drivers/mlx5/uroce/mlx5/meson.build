uses = ['link']
private = [dependency('libdpdk', version: '>=22.11', include_type: 'system')]
private += dependency('libnl-route-3.0', include_type: 'system')
sources = files(
  'flow_plan.cpp',
  'network_interface.cpp',
  'pci_device.cpp',
  'policy.cpp',
  'port_flows.cpp',
  'system_files.cpp',
)
