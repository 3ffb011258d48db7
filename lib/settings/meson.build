uses = [uroce['engine'], dependency('tomlplusplus')]
private = [fmt]
sources = files(
  'endpoint_settings.cpp',
  'table_reader.cpp',
)
