# The two ends of the exchanges that `uroce bench` cannot express. The Python tests here drive them.
executable('uroce_puppet', 'uroce_puppet.cpp', dependencies: [uroce['host'], fmt], override_options: 'optimization=0')
executable(
  'verbs_puppet',
  'verbs_puppet.cpp',
  dependencies: [uroce['ibverbs'].partial_dependency(compile_args: true), fmt, dependency('libibverbs'), dependency('librdmacm')],
  override_options: 'optimization=0',
)
executable(
  'dma_buf_verbs',
  'dma_buf_test.cpp',
  dependencies: [uroce['verbs'], support, gtest],
  export_dynamic: true,
  override_options: 'optimization=0',
)
