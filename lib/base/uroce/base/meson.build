uses = []
sources = files(
  'driver_counters.cpp',
  'entropy.cpp',
  'file_set.cpp',
  'output_file.cpp',
  'runtime_folder.cpp',
  'source_file.cpp',
  'text.cpp',
)
