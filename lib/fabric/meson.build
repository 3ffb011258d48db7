uses = [uroce['api']]
private = []
sources = files(
  'virtual_network.cpp',
)
