uses = [uroce['engine'], dependency('tomlplusplus')]
private = [fmt]
sources = files(
  'endpoint_settings.cpp',
  'key_list.cpp',
  'parsers.cpp',
  'table_reader.cpp',
)
