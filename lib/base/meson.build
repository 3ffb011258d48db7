uses = []
private = [fmt]
sources = files(
  'entropy.cpp',
  'text.cpp',
)
