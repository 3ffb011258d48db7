uses = [uroce['runners'], uroce['ibverbs']]
sources = files(
  'collective_test.cpp',
  'device_counters_test.cpp',
  'fault_test.cpp',
  'flow_test.cpp',
  'physical_limits_test.cpp',
  'reader_test.cpp',
  'report_test.cpp',
  'size_file_test.cpp',
)
