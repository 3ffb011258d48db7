cli = declare_dependency(
  include_directories: '.',
  dependencies: [uroce['base'], uroce['json']],
  link_with: static_library(
    'uroce_cli',
    files('command_line.cpp', 'manual.cpp', 'output.cpp'),
    dependencies: [uroce['base'], uroce['json'], dependency('CLI11'), fmt],
    override_options: cold,
    cpp_args: '-DUROCE_VERSION="@0@"'.format(meson.project_version()),
  ),
)
