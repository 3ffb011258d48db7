uses = [uroce['runners'], uroce['ibverbs']]
sources = files(
  'algorithm_test.cpp',
  'collective_test.cpp',
  'device_counters_test.cpp',
  'diagnosis_test.cpp',
  'fault_test.cpp',
  'flow_test.cpp',
  'listed_flow_test.cpp',
  'multipath_test.cpp',
  'physical_limits_test.cpp',
  'reader_test.cpp',
  'report_test.cpp',
  'size_file_test.cpp',
)
