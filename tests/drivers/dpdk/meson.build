# One end of a link, driven by the Python tests here.
executable('dpdk_peer', 'peer.cpp', dependencies: [uroce['host'], fmt], override_options: 'optimization=0')

uses = [uroce['host']]
sources = files('pci_survey_test.cpp', 'rendezvous_test.cpp', 'ring_size_test.cpp')
