uses = [uroce['wire']]
private = [fmt, pcap]
sources = files(
  'capture_reader.cpp',
  'capture_writer.cpp',
  'dissection.cpp',
  'frame_filter.cpp',
  'hex_dump_reader.cpp',
  'hex_frames.cpp',
  'hex_stream_reader.cpp',
  'icrc_mistake.cpp',
  'link_guess.cpp',
  'opcode_names.cpp',
  'port_finder.cpp',
  'summary.cpp',
  'unwrapper.cpp',
)
