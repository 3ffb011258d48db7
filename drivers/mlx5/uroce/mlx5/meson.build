uses = ['link']
private = [dependency('libdpdk', version: '>=22.11', include_type: 'system')]
sources = files(
  'flow_plan.cpp',
  'pci_device.cpp',
  'policy.cpp',
  'port_flows.cpp',
  'system_files.cpp',
)
