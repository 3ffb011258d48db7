uses = []
private = [fmt]
sources = files(
  'entropy.cpp',
  'runtime_folder.cpp',
  'text.cpp',
)
