# One end of an exchange on several lcores, driven by the Python tests here and in tests/interop.
executable('host_peer', 'peer.cpp', dependencies: [uroce['host'], fmt], override_options: 'optimization=0')

uses = [uroce['host']]
sources = files('hand_off_test.cpp', 'link_spec_test.cpp', 'control_multiplexer_test.cpp', 'zero_copy_test.cpp')
