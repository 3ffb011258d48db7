libdpdk = dependency('libdpdk', include_type: 'system')

# Ends of exchanges on several lcores, driven by the Python tests here and in tests/interop.
executable('host_peer', 'peer.cpp', dependencies: [uroce['host'], fmt], override_options: 'optimization=0')
executable('load_peer', 'load_peer.cpp', dependencies: [uroce['host'], libdpdk, fmt], override_options: 'optimization=0')

uses = [uroce['doctor'], uroce['host'], libdpdk]
sources = files(
  'control_multiplexer_test.cpp',
  'deregistration_test.cpp',
  'doctor_step_test.cpp',
  'hand_off_test.cpp',
  'link_spec_test.cpp',
  'model_queue.cpp',
  'zero_copy_test.cpp',
)
