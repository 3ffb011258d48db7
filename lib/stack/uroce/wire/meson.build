uses = ['base']
private = [isal]
sources = files(
  'address.cpp',
  'cm_message.cpp',
  'crc_form.cpp',
  'drop.cpp',
  'frame_builder.cpp',
  'frame_run.cpp',
  'icrc.cpp',
  'ip.cpp',
  'mrc.cpp',
  'neighbour_message.cpp',
  'opcode.cpp',
  'packet.cpp',
  'path.cpp',
  'syndrome.cpp',
)
