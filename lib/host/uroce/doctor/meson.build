uses = ['mlx5', 'host', 'process']
sources = files(
  'connectx_checks.cpp',
  'doctor.cpp',
  'host_checks.cpp',
  'interface_checks.cpp',
  'system.cpp',
  'vfio_checks.cpp',
)
