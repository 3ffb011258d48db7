uses = []
private = [fmt]
sources = files(
  'driver_counters.cpp',
  'entropy.cpp',
  'runtime_folder.cpp',
  'text.cpp',
)
