uses = [uroce['transport'], uroce['link']]
private = [fmt]
sources = files(
  'congestion.cpp',
  'engine.cpp',
  'flow_control.cpp',
  'receive.cpp',
  'transmit.cpp',
)
