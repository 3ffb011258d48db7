# Made when configuring and not when building, so that lint finds it.
lesson_files = []
foreach name : [
  '01-anatomy',
  '02-versions',
  '03-connecting',
  '04-send',
  '05-write',
  '06-read',
  '07-atomics',
  '08-keys',
  '09-rnr',
  '10-recovery',
  '11-dcqcn',
  '12-pfc',
  '13-unreliable',
  '14-mrc',
  'review',
]
  lesson_files += files(meson.project_source_root() / 'config/lessons' / name + '.toml')
endforeach
configure_file(
  input: lesson_files,
  output: 'lessons.inc',
  command: [find_program(meson.project_source_root() / 'scripts/support/embed-files'), '@INPUT@'],
  capture: true,
)

uses = ['fabric', 'ladder', 'settings']
private = [declare_dependency(include_directories: '.')]
sources = files(
  'actions.cpp',
  'catalogue.cpp',
  'exercise.cpp',
  'facts.cpp',
  'frame_reader.cpp',
  'json_output.cpp',
  'lesson_reader.cpp',
  'narration.cpp',
  'network_reader.cpp',
  'presentation.cpp',
  'recorder.cpp',
  'run.cpp',
  'setting_table.cpp',
  'simulated_hosts.cpp',
  'step_reader.cpp',
  'text_template.cpp',
  'values.cpp',
)
