uses = ['wire']
sources = files(
  'aimed_link.cpp',
  'fault_watch.cpp',
  'hand_off_link.cpp',
  'impaired_link.cpp',
  'impairment.cpp',
  'lossy_link.cpp',
  'simulated_link.cpp',
)
