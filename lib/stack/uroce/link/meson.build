uses = ['wire']
sources = files(
  'backlog_marker.cpp',
  'fault_injection_link.cpp',
  'fault_tracker.cpp',
  'hand_off_link.cpp',
  'impaired_link.cpp',
  'impairment.cpp',
  'simulated_link.cpp',
)
