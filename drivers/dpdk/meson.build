uses = [uroce['link']]
prefetch_to_write = declare_dependency(compile_args: cpp.get_supported_arguments('-mprfchw'))
private = [fmt, threads, prefetch_to_write, dependency('libdpdk', version: '>=22.11', include_type: 'system')]
sources = files(
  'device.cpp',
  'eal_log.cpp',
  'iface_link.cpp',
  'interrupt_gate.cpp',
  'kernel_interface.cpp',
  'link_spec.cpp',
  'memif_link.cpp',
  'port.cpp',
  'port_link.cpp',
  'rendezvous.cpp',
  'runtime.cpp',
)
