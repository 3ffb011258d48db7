uses = ['wire']
sources = files(
  'dcqcn.cpp',
  'ets.cpp',
  'pause_gate.cpp',
  'rate_control.cpp',
)
