uses = [uroce['transport'], uroce['link']]
private = [fmt]
sources = files(
  'engine.cpp',
  'receive.cpp',
  'transmit.cpp',
)
