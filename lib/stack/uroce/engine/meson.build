uses = ['transport', 'link']
sources = files(
  'congestion.cpp',
  'engine.cpp',
  'flow_control.cpp',
  'receive.cpp',
  'transmit.cpp',
)
