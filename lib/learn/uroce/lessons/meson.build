# Made when configuring and not when building, so that lint finds it.
lesson_files = []
foreach name : [
  '00-why',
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

lab_files = []
foreach name : ['labs.toml', 'lab.h', 'connected.h', 'connect.c', 'send.c', 'write.c', 'read.c', 'lock.c']
  lab_files += files(meson.project_source_root() / 'config/labs' / name)
endforeach
configure_file(
  input: lab_files,
  output: 'labs.inc',
  command: [find_program(meson.project_source_root() / 'scripts/support/embed-files'), '@INPUT@'],
  capture: true,
)

uses = ['craft', 'fabric', 'ladder', 'settings']
private = [declare_dependency(include_directories: '.'), dependency('nettle', include_type: 'system')]
sources = files(
  'actions.cpp',
  'catalogue.cpp',
  'charts.cpp',
  'exercise.cpp',
  'facts.cpp',
  'frame_reader.cpp',
  'json_output.cpp',
  'lab.cpp',
  'lesson_reader.cpp',
  'marking.cpp',
  'narration.cpp',
  'network_reader.cpp',
  'presentation.cpp',
  'recorder.cpp',
  'run.cpp',
  'setting_table.cpp',
  'simulated_hosts.cpp',
  'site.cpp',
  'step_reader.cpp',
  'tcp_model.cpp',
  'text_template.cpp',
  'values.cpp',
)
