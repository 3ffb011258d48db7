uses = [uroce['mlx5'], dependency('libdpdk', include_type: 'system')]
sources = files('device_test.cpp', 'flow_test.cpp', 'model_nic.cpp')
