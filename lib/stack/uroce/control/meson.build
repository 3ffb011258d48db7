uses = ['transport']
sources = files(
  'channel.cpp',
  'cm_active.cpp',
  'cm_passive.cpp',
  'connection_manager.cpp',
  'control_multiplexer.cpp',
  'control_plane.cpp',
  'neighbours.cpp',
  'port_table.cpp',
)
