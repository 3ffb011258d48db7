# A plug-in, which `uroce traffic` loads only when it is a rank.
uses = ['testbed']
mpi = dependency('mpi', language: 'cpp', required: get_option('mpi'), include_type: 'system')
mpi_module = not mpi.found() ? [] : shared_module(
  'uroce-mpi',
  'mpi_peers.cpp',
  name_prefix: '',
  cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
  dependencies: [uroce['testbed'].partial_dependency(compile_args: true), mpi],
  override_options: cold,
  install: true,
  install_dir: 'lib/uroce',
)
