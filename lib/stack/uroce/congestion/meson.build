uses = [uroce['wire']]
private = [fmt]
sources = files(
  'dcqcn.cpp',
  'ets.cpp',
  'pause_gate.cpp',
  'rate_control.cpp',
)
