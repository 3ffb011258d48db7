uses = ['mlx5', 'host', 'process']
private = [dependency('dl')]
sources = files(
  'connectx_checks.cpp',
  'doctor.cpp',
  'host_checks.cpp',
  'interface_checks.cpp',
  'system.cpp',
  'vfio_checks.cpp',
)
