uses = ['flows', 'fabric', 'settings']
sources = files(
  'capture_names.cpp',
  'connection_reader.cpp',
  'fault_reader.cpp',
  'group_reader.cpp',
  'host_reader.cpp',
  'load_reader.cpp',
  'override.cpp',
  'patterns.cpp',
  'port_reader.cpp',
  'run_reader.cpp',
  'scenario.cpp',
  'size_file.cpp',
  'size_table.cpp',
  'threshold_reader.cpp',
  'values.cpp',
  'variants.cpp',
)
