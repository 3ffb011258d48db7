uses = [uroce['verbs'], uroce['broker'], threads]
sources = files('addresses_test.cpp', 'broker_test.cpp', 'cm_test.cpp', 'device_test.cpp', 'pages_test.cpp', 'queues_test.cpp', 'rsocket_test.cpp', 'shards_test.cpp', 'timeouts_test.cpp', 'verbs_test.cpp', 'xrc_test.cpp', 'yield_test.cpp')

executable('two_devices', 'two_devices.cpp', dependencies: [uroce['verbs'], gtest, threads], override_options: 'optimization=0')
executable('ping_pong', 'ping_pong.cpp', dependencies: [uroce['verbs'], gtest], override_options: 'optimization=0')
executable('attached', 'attached.cpp', dependencies: uroce['attach'], override_options: 'optimization=0')
