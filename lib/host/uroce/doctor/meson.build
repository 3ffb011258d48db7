uses = ['mlx5', 'host', 'process', 'json']
private = [dependency('dl')]
sources = files(
  'connectx_checks.cpp',
  'doctor.cpp',
  'host_checks.cpp',
  'interface_checks.cpp',
  'kernel_steps.cpp',
  'nic_steps.cpp',
  'port_test.cpp',
  'step.cpp',
  'system.cpp',
  'test_report.cpp',
  'traffic_steps.cpp',
  'vfio_checks.cpp',
)
