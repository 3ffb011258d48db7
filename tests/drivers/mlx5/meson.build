dpdk = dependency('libdpdk', include_type: 'system')
# Preloaded into the real programs by test_connectx.py.
shared_module(
  'model_connectx',
  files('model_driver.cpp', 'model_nic.cpp', 'model_port.cpp'),
  cpp_args: '-DALLOW_EXPERIMENTAL_API',
  dependencies: [uroce['base'].partial_dependency(compile_args: true), dpdk, fmt, threads, dependency('dl')],
  override_options: ['optimization=0', 'b_sanitize=none'],
)

uses = [uroce['mlx5'], dpdk]
sources = files('device_test.cpp', 'flow_test.cpp', 'model_nic.cpp')
