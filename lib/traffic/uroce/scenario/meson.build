uses = ['flows', 'fabric', 'settings']
sources = files(
  'capture_names.cpp',
  'fault_keys.cpp',
  'flow_and_collective_keys.cpp',
  'flow_connection_keys.cpp',
  'flow_load_keys.cpp',
  'flow_pattern_keys.cpp',
  'host_and_endpoint_keys.cpp',
  'host_device_keys.cpp',
  'override.cpp',
  'scenario.cpp',
  'size_file.cpp',
  'size_table.cpp',
  'threshold_keys.cpp',
  'top_level_keys.cpp',
  'values.cpp',
  'variant_and_sweep_keys.cpp',
)
