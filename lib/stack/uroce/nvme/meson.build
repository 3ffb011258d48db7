uses = ['api']
sources = files(
  'capsule.cpp',
  'controller.cpp',
  'controller_pages.cpp',
  'controller_setup.cpp',
  'initiator_queue.cpp',
  'namespace_table.cpp',
  'server.cpp',
  'subsystem.cpp',
  'target.cpp',
  'target_queue.cpp',
  'target_queue_admin.cpp',
  'target_queue_io.cpp',
)
