uses = ['transport', 'link']
sources = files(
  'cnp_and_pause.cpp',
  'engine.cpp',
  'flow_control.cpp',
  'receive.cpp',
  'transmit.cpp',
)
