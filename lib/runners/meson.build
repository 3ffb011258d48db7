uses = [uroce['results']]
private = []
sources = files(
  'network_meter.cpp',
  'simulated_run.cpp',
)
