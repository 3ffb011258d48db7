uses = [uroce['link']]
private = [fmt, declare_dependency(compile_args: cpp.get_supported_arguments('-mprfchw'))]
sources = files(
  'frame_ring.cpp',
  'message_socket.cpp',
  'poller.cpp',
  'shm_link.cpp',
)
