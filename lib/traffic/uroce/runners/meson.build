uses = ['results']
sources = files(
  'network_meter.cpp',
  'preflight.cpp',
  'simulated_run.cpp',
)
