uses = ['link', 'congestion', 'mlx5']
# DPDK 22.11 still calls rte_dev_dma_map experimental.
dma_map = declare_dependency(compile_args: '-DALLOW_EXPERIMENTAL_API')
private = [threads, dma_map, dependency('libdpdk', version: '>=22.11', include_type: 'system')]
sources = files(
  'device.cpp',
  'dma_table.cpp',
  'eal_log.cpp',
  'iface_port.cpp',
  'interrupt_gate.cpp',
  'kernel_interface.cpp',
  'kernel_sharing.cpp',
  'memif_port.cpp',
  'neighbour_listener.cpp',
  'pci_lock.cpp',
  'pci_port.cpp',
  'pci_survey.cpp',
  'port_link.cpp',
  'port_monitor.cpp',
  'rendezvous.cpp',
  'ring_size.cpp',
  'runtime.cpp',
  'shared_port.cpp',
  'vdev_port.cpp',
  'zero_copy_sender.cpp',
)
