uses = ['flows']
private = [dependency('nlohmann_json')]
sources = files('control_line.cpp', 'end.cpp', 'message.cpp', 'plan.cpp', 'result.cpp', 'server.cpp')
