uses = [uroce['wire']]
private = [fmt, pcap]
sources = files(
  'capture_reader.cpp',
  'capture_writer.cpp',
  'cm_fields.cpp',
  'dissection.cpp',
  'field_walker.cpp',
  'fields.cpp',
  'frame_filter.cpp',
  'hex_dump_reader.cpp',
  'hex_frames.cpp',
  'hex_stream_reader.cpp',
  'icrc_mistake.cpp',
  'link_guess.cpp',
  'network_fields.cpp',
  'opcode_names.cpp',
  'port_finder.cpp',
  'summary.cpp',
  'transport_fields.cpp',
  'unwrapper.cpp',
)
