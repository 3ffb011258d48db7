# Made when configuring and not when building, so that lint finds it.
check_files = []
foreach name : ['write', 'send', 'read', 'atomic', 'sequence', 'errors', 'headers', 'unreliable', 'requester']
  check_files += files(meson.project_source_root() / 'config/checks' / name + '.toml')
endforeach
configure_file(
  input: check_files,
  output: 'checks.inc',
  command: [find_program(meson.project_source_root() / 'scripts/support/embed-files'), '@INPUT@'],
  capture: true,
)

uses = ['craft', 'flows', 'host', 'pages', 'process', 'settings']
private = [declare_dependency(include_directories: '.')]
sources = files(
  'check_reader.cpp',
  'device_settings.cpp',
  'expression.cpp',
  'outputs.cpp',
  'story.cpp',
  'story_expect.cpp',
  'story_send.cpp',
  'suite.cpp',
  'test_port.cpp',
  'user_command.cpp',
)
