uses = ['testbed', 'views', 'bench_runner', 'stateless']
sources = files(
  'copy_job.cpp',
  'scenario_files.cpp',
  'scenario_host.cpp',
  'scenario_job.cpp',
  'scenario_modes.cpp',
  'stateless_job.cpp',
  'switch_job.cpp',
  'switch_report.cpp',
)
