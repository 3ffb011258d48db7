uses = ['bench', 'ports', 'results']
sources = files(
  'client.cpp',
  'memory_target.cpp',
  'plan_reader.cpp',
  'report.cpp',
  'run.cpp',
  'serve.cpp',
  'shared_run.cpp',
  'shares.cpp',
)
