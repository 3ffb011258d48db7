uses = [uroce['wire']]
private = [fmt]
sources = files(
  'allocator.cpp',
  'key_table.cpp',
)
