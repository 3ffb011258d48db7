uses = ['inspect', 'json']
sources = files(
  'bit_diagram.cpp',
  'cm_fields.cpp',
  'explanation.cpp',
  'field_walker.cpp',
  'fields.cpp',
  'frame_output.cpp',
  'icrc_steps.cpp',
  'mrc_fields.cpp',
  'network_fields.cpp',
  'overhead.cpp',
  'transport_fields.cpp',
  'ultra_ethernet_fields.cpp',
)
