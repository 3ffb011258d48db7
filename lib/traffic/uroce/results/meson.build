uses = ['scenario', 'settings', 'json']
private = [
  declare_dependency(compile_args: '-DUROCE_VERSION="@0@"'.format(meson.project_version())),
]
sources = files(
  'diagnosis.cpp',
  'encoding.cpp',
  'fault_section.cpp',
  'figures.cpp',
  'flow_sections.cpp',
  'formatting.cpp',
  'goodput.cpp',
  'machine.cpp',
  'merged_results.cpp',
  'network_sections.cpp',
  'preflight_section.cpp',
  'remarks.cpp',
  'report.cpp',
  'slowdown_section.cpp',
  'text_diagnosis.cpp',
  'text_report.cpp',
  'thresholds.cpp',
)
