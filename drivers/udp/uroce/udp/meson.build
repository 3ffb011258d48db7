uses = ['link', 'control']
sources = files(
  'delayed_ack.cpp',
  'host_addresses.cpp',
  'icrc_patch.cpp',
  'port.cpp',
  'receiver.cpp',
  'sender.cpp',
  'socket.cpp',
  'socket_group.cpp',
  'udp_link.cpp',
)
